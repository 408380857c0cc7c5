#include <whorl/kernels/host_device.h>
#include <whorl/kernels/loss/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/loss/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector error(const loss::Problem& problem, Index row, Chunk chunk) {
  const Vector e = chunk.load(problem.prediction.as() + row) - chunk.load(problem.target.as() + row);
  return problem.mask.data != nullptr ? hn::IfThenZeroElse(chunk.load(problem.mask.as() + row) == splat(0), e) : e;
}

/// The penalty's derivative.
HWY_INLINE Vector slope(const loss::Problem& problem, Vector e) {
  if (problem.kind == loss::Kind::squared) return e + e;
  const Vector delta = splat(problem.delta);
  return hn::IfThenElse(hn::Abs(e) > delta, hn::CopySign(delta, e), e);
}

/// Also writes the gradient, if there is a place for it.
void sum_penalties(const loss::Problem& problem, const Output& loss, float* gradient) {
  const cpu::ChannelRows rows(problem.prediction.size(), 1);
  const auto factor = static_cast<float>(problem.factor());
  const std::vector<double> sum = sum_by_channel<1>(rows, [problem, factor, gradient](Index row, Chunk chunk) HWY_ATTR {
    const Vector e = error(problem, row, chunk);
    const Vector s = slope(problem, e);
    if (gradient != nullptr) chunk.store(splat(factor) * s, gradient + row);
    return std::array{problem.kind == loss::Kind::squared ? e * e : s * hn::NegMulAdd(splat(0.5F), s, e)};
  });
  put(*loss.as(), static_cast<float>(sum[0] * problem.factor()), loss.accumulate);
}

void forward(const loss::Forward& args) { sum_penalties(args.problem, args.loss, nullptr); }
void with_gradient(const loss::WithGradient& args) { sum_penalties(args.problem, args.loss, args.dprediction.as()); }

void backward(const loss::Backward& args) {
  const auto factor = static_cast<float>(*args.dloss.as() * args.problem.factor());
  parallel_chunks(args.subject().size(), [args, factor](Chunk chunk) HWY_ATTR {
    const Vector gradient = splat(factor) * slope(args.problem, error(args.problem, 0, chunk));
    chunk.store(gradient, args.dprediction.as(), args.dprediction.accumulate);
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(loss::Forward, forward);
WHORL_REGISTER_SIMD(loss::WithGradient, with_gradient);
WHORL_REGISTER_SIMD(loss::Backward, backward);

}  // namespace
}  // namespace whorl::kernels
#endif
