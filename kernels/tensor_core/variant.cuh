#pragma once

#include <whorl/kernels/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

/// As many blocks along x, which share out the tiles, as let all run at once.
inline dim3 grid_for(const Tiling& tiling, Index y, Device device, Index z = 1) {
  const Index x = std::clamp<Index>(resident_blocks * gpu_of(device).multiprocessors / (y * z), 1, tiling.items);
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

/// The row for a kernel from whose arguments a `Problem` can be made.
template <class Args, class Problem>
constexpr Variant<Args> variant{.name = "tensor_core",
                                .target = Target::cuda,
                                .run = [](const Args& args, const Context& context) { Problem(args).run(context); },
                                .scratch_bytes = [](const Args& args) { return Problem(args).scratch_bytes(); },
                                .supports =
                                    [](const Args& args) {
                                      return args.subject().dtype == DType::bfloat16 &&
                                             has_sm80_code(gpu_of(args.subject().device)) &&
                                             operands_are_aligned(args) && Problem(args).is_supported();
                                    },
                                .preference = 1};

}  // namespace whorl::kernels::tensor_core
