// Each result is split into interleaved parts, so that neighbouring threads read neighbouring values. One warp then
// combines a result's parts in a fixed order.
#include <whorl/kernels/reduce/op.h>
#include <whorl/kernels/cuda/any_type.cuh>
#include <whorl/kernels/cuda/launch.cuh>

namespace whorl::kernels::reduce {
namespace {

using namespace cuda;

Index parts_of(const Along& args) {
  constexpr Index enough_threads = Index{1} << 17;
  return std::clamp<Index>(args.length / 16, 1, std::clamp<Index>(enough_threads / args.y.size(), 1, 4096));
}

__global__ void reduce_parts_kernel(const __grid_constant__ Along args, AnyType x, AnyType y, Index parts,
                                    double* partials) {
  for (const Index i : each_index(args.y.size() * parts)) {
    const Index within = i % args.inner;
    const Index part = i / args.inner % parts;
    const Index outer = i / args.inner / parts;
    double result = args.neutral();
    for (Index k = part; k < args.length; k += parts)
      result = args.combine(result, x[(outer * args.length + k) * args.inner + within]);
    if (parts == 1) {
      y.put(i, static_cast<float>(args.scale * result));
    } else {
      partials[(outer * args.inner + within) * parts + part] = result;
    }
  }
}

__global__ void combine_parts_kernel(const __grid_constant__ Along args, AnyType y, Index parts,
                                     const double* partials) {
  for (const Index i : each_index(args.y.size() * warp_size)) {
    double result = args.neutral();
    for (Index k = i % warp_size; k < parts; k += warp_size)
      result = args.combine(result, partials[i / warp_size * parts + k]);
    for (int reach = warp_size / 2; reach > 0; reach /= 2)
      result = args.combine(result, __shfl_down_sync(~0U, result, reach));
    if (i % warp_size == 0) y.put(i / warp_size, static_cast<float>(args.scale * result));
  }
}

void reduce_on_gpu(const Along& args, const Context& context) {
  const Index parts = parts_of(args);
  auto* const partials = static_cast<double*>(context.scratch);
  launch_over(args.y.size() * parts, reduce_parts_kernel, context.stream, args, AnyType(args.x), AnyType(args.y), parts,
              partials);
  if (parts > 1)
    launch_over(args.y.size() * warp_size, combine_parts_kernel, context.stream, args, AnyType(args.y), parts,
                partials);
}

std::size_t bytes_of_partials(const Along& args) {
  return parts_of(args) > 1 ? parts_of(args) * args.y.size() * sizeof(double) : 0;
}

const Register<Along> two_pass_row(
    {.name = "two-pass", .target = Target::cuda, .run = reduce_on_gpu, .scratch_bytes = bytes_of_partials});

}  // namespace
}  // namespace whorl::kernels::reduce
