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

template <class ForwardArgs>
struct Penalising {
  using Args = ForwardArgs;
  static constexpr int terms = 1;
  static Walk walk(const Args& args) { return {.shape = args.subject().shape, .ignores_channels = true}; }
  static StoreScaled store(const Args& args) { return {.output = args.loss, .scale = args.problem.scale}; }

  template <class A>
  using Thread = Forgetful<Penalising, A>;

  template <class A>
  static __device__ void visit(const Args& args, Index i, Sums<A, terms>& sums) {
    const Problem& problem = args.problem;
    const auto e = errors<A>(problem, i);
    const auto s = A::each([&](int k) { return slope(problem, e[k]); });
    for (int k = 0; k < A::width; ++k)
      sums[0][k] += problem.kind == Kind::squared ? e[k] * e[k] : s[k] * (e[k] - s[k] / 2);
    if constexpr (std::is_same_v<Args, WithGradient>) {
      A::store(args.dprediction, i, A::each([&](int k) { return static_cast<float>(problem.scale) * s[k]; }));
    }
  }
};

struct PassBack {
  using Args = Backward;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const auto factor = static_cast<float>(*args.dloss.as() * args.problem.scale);
    const auto e = errors<A>(args.problem, i);
    A::put(args.dprediction, i, A::each([&](int k) { return factor * slope(args.problem, e[k]); }));
  }
};

const ByChannel<Penalising<Forward>> forward_rows;
const ByChannel<Penalising<WithGradient>> with_gradient_rows;
const Elementwise<PassBack> backward_rows;

}  // namespace
}  // namespace whorl::kernels::loss
