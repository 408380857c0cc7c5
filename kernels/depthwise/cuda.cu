#include <whorl/kernels/depthwise/op.h>
#include <whorl/kernels/cuda/any_type.cuh>
#include <whorl/kernels/cuda/elementwise.cuh>
#include <whorl/kernels/cuda/reduce.cuh>

namespace whorl::kernels::depthwise {
namespace {

using namespace cuda;

struct DepthwiseKernel {
  using Args = Forward;
  static Index run_length(const Args& args) { return args.y.shape.c; }

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Shape& w = args.w.shape;
    const Extent& dilation = args.window.dilation;
    const Index start = args.window.start_of(i / w.c, args.y.shape, args.x.shape) + i % w.c;
    Index weight = (args.flipped ? w.size() - w.c : 0) + i % w.c;
    typename A::Values sums{};
    for (Index z = 0; z < w.d; ++z) {
      for (Index y = 0; y < w.h; ++y) {
        for (Index x = 0; x < w.w; ++x, weight += args.flipped ? -w.c : w.c) {
          const auto values =
              A::load(args.x, start + args.x.shape.offset(0, z * dilation[0], y * dilation[1], x * dilation[2]));
          const auto weights = A::Wide::load(args.w, weight);
          sums = A::each([&](int k) { return sums[k] + values[k] * weights[k]; });
        }
      }
    }
    A::put(args.y, i, sums);
  }
};

Index row_parts_of(const BackwardWeights& args) {
  constexpr Index enough_threads = Index{1} << 18;
  return std::clamp<Index>(enough_threads / args.dw.size(), 1, args.dy.shape.cells() / args.dy.shape.w);
}

/// Each thread sums one weight's products over a part of the rows.
__global__ void depthwise_partials_kernel(const __grid_constant__ BackwardWeights args, AnyType x, AnyType dy,
                                          Index parts, double* partials) {
  const Shape& shape = args.dy.shape;
  for (const Index i : each_index(parts * args.dw.size())) {
    const Index weight = i % args.dw.size();
    const Index part = i / args.dw.size();
    const Index reach = args.window.reach_of(weight / shape.c, args.dw.shape, args.x.shape) + weight % shape.c;
    double sum = 0;
    for (Index first = part * shape.w; first < shape.cells(); first += parts * shape.w) {
      const Index start = args.window.start_of(first, shape, args.x.shape) + reach;
      float of_row = 0;
      for (Index cell = 0; cell < shape.w; ++cell)
        of_row += x[start + cell * args.window.stride[2] * shape.c] * dy[(first + cell) * shape.c + weight % shape.c];
      sum += of_row;
    }
    partials[weight * parts + part] = sum;
  }
}

void sum_weight_gradients(const BackwardWeights& args, const Context& context) {
  const Index parts = row_parts_of(args);
  auto* const partials = static_cast<double*>(context.scratch);
  launch_over(parts * args.dw.size(), depthwise_partials_kernel, context.stream, args, AnyType(args.x),
              AnyType(args.dy), parts, partials);
  reduce_partials(args.dw.size(), parts, Partials{partials, parts}, StoreScaled{args.dw}, context.stream);
}

std::size_t bytes_of_row_parts(const BackwardWeights& args) {
  return row_parts_of(args) * args.dw.size() * sizeof(double);
}

const Elementwise<DepthwiseKernel> depthwise_rows;
const Register<BackwardWeights> weights_row(
    {.name = "two-pass", .target = Target::cuda, .run = sum_weight_gradients, .scratch_bytes = bytes_of_row_parts});

}  // namespace
}  // namespace whorl::kernels::depthwise
