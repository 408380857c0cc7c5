#include <whorl/kernels/loss/op.h>
#include <whorl/kernels/cuda/channel_sums.cuh>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::loss {
namespace {

using namespace cuda;

__device__ float error(const Problem& problem, Index i) {
  if (problem.mask.data != nullptr && problem.mask.as()[i] == 0) return 0;
  return problem.prediction.as()[i] - problem.target.as()[i];
}

/// The penalty's derivative.
__device__ float slope(const Problem& problem, float e) {
  if (problem.kind == Kind::squared) return 2 * e;
  return fabsf(e) > problem.delta ? copysignf(problem.delta, e) : e;
}

struct Penalty {
  Problem problem;

  __device__ std::array<double, 1> operator()(Index i, Index /*set*/, Index /*channel*/) const {
    const float e = error(problem, i);
    const float s = slope(problem, e);
    return {problem.kind == Kind::squared ? e * e : s * (e - s / 2)};
  }
};

SumLayout layout(const Forward& args) { return SumLayout::of(args.subject(), 1, 1, 1); }

void forward(const Forward& args, const Context& context) {
  sum_by_channel<1>(layout(args), Penalty{args.problem}, StoreScaled{.output = args.loss, .scale = args.problem.scale},
                    context);
}

__global__ void backward_kernel(Backward args) {
  const auto factor = static_cast<float>(*args.dloss.as() * args.problem.scale);
  for (const Index i : each_index(args.dprediction.size())) {
    put(args.dprediction.as()[i], factor * slope(args.problem, error(args.problem, i)), args.dprediction.accumulate);
  }
}

const Register forward_row(two_stage<Forward, forward, layout>());
const Register backward_row(elementwise<Backward, backward_kernel>());

}  // namespace
}  // namespace whorl::kernels::loss
