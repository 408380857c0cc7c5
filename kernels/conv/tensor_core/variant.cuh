// Registers the "tensor_core" variant, and chooses its launch grid.
#pragma once

#include <whorl/kernels/conv/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

/// Returns a grid with as many blocks along x as can all be resident at once. Those blocks divide the tiles.
inline dim3 grid_for(const Tiling& tiling, Index y, Device device, Index z = 1) {
  const Index x = std::clamp<Index>(resident_blocks * gpu_of(device).multiprocessors / (y * z), 1, tiling.items);
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

/// With more input and output channels than this, a layer is compute-bound, and cuDNN is faster.
constexpr int max_narrow_channels = 32;

/// Registers the variant for `Args`. `Problem` must be constructible from the fused form of `Args`. Without tuning, the
/// variant is preferred where it saves passes over memory: in fused layers with few channels.
template <class Args, class Problem>
struct RegisterTensorCore {
  static Problem problem(const Args& args) { return Problem(fused::as_fused(args)); }

  static bool supports(const Args& args) {
    return args.subject().dtype == DType::bfloat16 && has_sm80_code(gpu_of(args.subject().device)) &&
           operands_are_aligned(args) && problem(args).is_supported();
  }

  static bool is_narrow(const Args& args) {
    const Tiling tiling = problem(args).tiling();
    return std::min(tiling.inputs, tiling.outputs) <= max_narrow_channels;
  }

  Register<Args> row{{.name = "tensor_core",
                      .target = Target::cuda,
                      .run = [](const Args& args, const Context& context) { problem(args).run(context); },
                      .scratch_bytes = [](const Args& args) { return problem(args).scratch_bytes(); },
                      .supports = supports,
                      .preference = Args::name.starts_with("fused.") ? 3 : 1,
                      .pays = is_narrow}};
};

}  // namespace whorl::kernels::tensor_core
