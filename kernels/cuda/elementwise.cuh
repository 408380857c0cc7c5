// A template for elementwise kernels. A kernel is a struct:
//
//   struct Double {
//     using Args = ...;
//     template <class A>  // an Access
//     static __device__ void at(const Args& args, Index i);  // computes the values from i on
//   };
//   const Elementwise<Double> rows;
//
// Three static functions are optional:
//
//   - `count(args)` returns the number of values to compute. The default is the size of the subject.
//   - `run_length(args)` returns a length that packs must divide, such as the channels if a pack must stay within a
//     cell.
//   - `before(args)` runs on the host before the launch.
#pragma once

#include <whorl/kernels/table.h>
#include <whorl/kernels/cuda/access.cuh>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::cuda {

template <class Kernel, class A>
__global__ void elementwise_kernel(const __grid_constant__ typename Kernel::Args args, Index packs) {
  for (const Index pack : each_index(packs)) Kernel::template at<A>(args, pack * A::width);
}

template <class Kernel>
Index count_of(const typename Kernel::Args& args) {
  if constexpr (requires { Kernel::count(args); }) return Kernel::count(args);
  return args.subject().size();
}

template <class Kernel, bool Packed>
void run_elementwise(const typename Kernel::Args& args, const Context& context) {
  if constexpr (requires { Kernel::before(args); }) Kernel::before(args);
  const DType dtype = args.subject().dtype;
  const Index packs = count_of<Kernel>(args) / (Packed ? packed_width(dtype) : 1);
  auto* kernel = elementwise_kernel<Kernel, AccessFor<float, Packed>>;
  if (dtype == DType::bfloat16) kernel = elementwise_kernel<Kernel, AccessFor<Bfloat16, Packed>>;
  launch_over(packs, kernel, context.stream, args, packs);
}

template <class Kernel>
Index run_length_of(const typename Kernel::Args& args) {
  if constexpr (requires { Kernel::run_length(args); }) return Kernel::run_length(args);
  return count_of<Kernel>(args);
}

template <class Kernel>
bool can_pack(const typename Kernel::Args& args) {
  return run_length_of<Kernel>(args) % packed_width(args.subject().dtype) == 0 && operands_are_aligned(args);
}

template <class Kernel>
constexpr Variant<typename Kernel::Args> scalar() noexcept {
  return {.name = "scalar", .target = Target::cuda, .run = run_elementwise<Kernel, false>};
}

/// Registers a kernel's "scalar" and "packed" variants.
template <class Kernel>
struct Elementwise {
  Register<typename Kernel::Args> one_value{scalar<Kernel>()};
  Register<typename Kernel::Args> sixteen_bytes{{.name = "packed",
                                                 .target = Target::cuda,
                                                 .run = run_elementwise<Kernel, true>,
                                                 .supports = can_pack<Kernel>,
                                                 .preference = 1}};
};

}  // namespace whorl::kernels::cuda
