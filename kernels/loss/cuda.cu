#include <whorl/kernels/loss/op.h>
#include <whorl/kernels/cuda/by_channel.cuh>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::loss {
namespace {

using namespace cuda;

template <class A>
__device__ A::Values errors(const Problem& problem, Index i) {
  const auto prediction = A::load(problem.prediction, i);
  const auto target = A::Wide::load(problem.target, i);
  if (!problem.mask.present()) return A::each([&](int k) { return prediction[k] - target[k]; });
  const auto mask = A::Wide::load(problem.mask, i);
  return A::each([&](int k) { return mask[k] == 0 ? 0 : prediction[k] - target[k]; });
}

/// The penalty's derivative.
__device__ float slope(const Problem& problem, float e) {
  if (problem.kind == Kind::squared) return 2 * e;
  return fabsf(e) > problem.delta ? copysignf(problem.delta, e) : e;
}

/// As `Problem::factor`, without the division in double precision that each thread would repeat.
__device__ float factor_of(const Problem& problem) {
  return static_cast<float>(problem.scale) / (problem.count.present() ? *problem.count.as() : 1);
}

struct StoreLoss {
  Problem problem;
  Output loss;

  __device__ void operator()(Index result, double sum) const {
    StoreScaled{.output = loss, .scale = problem.factor()}(result, sum);
  }
};

template <class ForwardArgs>
struct ForwardKernel {
  using Args = ForwardArgs;
  static constexpr int terms = 1;
  static CellLoop loop(const Args& args) { return {.shape = args.subject().shape, .ignores_channels = true}; }
  static StoreLoss store(const Args& args) { return {.problem = args.problem, .loss = args.loss}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index /*channel*/) : factor(factor_of(args.problem)) {}

    __device__ void visit(const Args& args, Index /*cell*/, Index i, Sums<A, terms>& sums) const {
      const Problem& problem = args.problem;
      const auto e = errors<A>(problem, i);
      const auto s = A::each([&](int k) { return slope(problem, e[k]); });
      for (int k = 0; k < A::width; ++k)
        sums[0][k] += problem.kind == Kind::squared ? e[k] * e[k] : s[k] * (e[k] - s[k] / 2);
      if constexpr (std::is_same_v<Args, WithGradient>) {
        A::store(args.dprediction, i, A::each([&](int k) { return factor * s[k]; }));
      }
    }

    float factor;
  };
};

struct BackwardKernel {
  using Args = Backward;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const float factor = *args.dloss.as() * factor_of(args.problem);
    const auto e = errors<A>(args.problem, i);
    A::put(args.dprediction, i, A::each([&](int k) { return factor * slope(args.problem, e[k]); }));
  }
};

const ByChannel<ForwardKernel<Forward>> forward_rows;
const ByChannel<ForwardKernel<WithGradient>> with_gradient_rows;
const Elementwise<BackwardKernel> backward_rows;

}  // namespace
}  // namespace whorl::kernels::loss
