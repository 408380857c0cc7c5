#pragma once

#include <whorl/kernels/table.h>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::cuda {

/// The variant that launches `Kernel(args)` with a thread for each value of the subject.
template <class Args, void (*Kernel)(Args)>
constexpr Variant<Args> elementwise() noexcept {
  return {.name = "elementwise", .target = Target::cuda, .run = [](const Args& args, const Context& context) {
            launch_over(args.subject().size(), Kernel, context.stream, args);
          }};
}

}  // namespace whorl::kernels::cuda
