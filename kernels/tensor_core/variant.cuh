#pragma once

#include <whorl/kernels/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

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
