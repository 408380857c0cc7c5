#include <whorl/kernels/optimizer/factors.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/optimizer/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

void clip(const optimizer::Clip& args) {
  parallel_chunks(args.gradients.size(),
                  [factor = clip_factor(args), gradients = args.gradients.as()](Chunk chunk)
                      HWY_ATTR { chunk.store(splat(factor) * chunk.load(gradients), gradients); });
}

void sgd(const optimizer::Sgd& args) {
  parallel_chunks(args.weights.size(), [args, rate = *args.learning_rate.as()](Chunk chunk) HWY_ATTR {
    const Vector weight = chunk.load(args.weights.as());
    const Vector gradient = hn::MulAdd(splat(args.weight_decay), weight, chunk.load(args.gradients.as()));
    const Vector velocity = hn::MulAdd(splat(args.momentum), chunk.load(args.velocity.as()), gradient);
    chunk.store(velocity, args.velocity.as());
    chunk.store(hn::NegMulAdd(splat(rate), velocity, weight), args.weights.as());
  });
}

HWY_INLINE Vector move_average(Chunk chunk, float* average, Vector value, float weight) {
  const Vector old = chunk.load(average);
  const Vector moved = hn::MulAdd(splat(weight), value - old, old);
  chunk.store(moved, average);
  return moved;
}

/// Updates both moments, and returns the mean divided by the root of the mean square.
template <class Args>
HWY_INLINE Vector adam_direction(Chunk chunk, const Args& args, const optimizer::AdamFactors& factors,
                                 Vector gradient) {
  const Vector mean = move_average(chunk, args.mean.as(), gradient, factors.mean_weight);
  const Vector square = move_average(chunk, args.mean_square.as(), gradient * gradient, factors.square_weight);
  return mean / hn::MulAdd(hn::Sqrt(square), splat(factors.root_correction), splat(args.epsilon));
}

void adam(const optimizer::Adam& args) {
  parallel_chunks(args.weights.size(), [args, factors = adam_factors(args)](Chunk chunk) HWY_ATTR {
    const Vector weight = chunk.load(args.weights.as());
    const Vector gradient = hn::MulAdd(splat(args.weight_decay), weight, chunk.load(args.gradients.as()));
    const Vector direction = adam_direction(chunk, args, factors, gradient);
    chunk.store(hn::NegMulAdd(splat(factors.step_size), direction, splat(factors.shrink) * weight), args.weights.as());
  });
}

void direction(const optimizer::Direction& args) {
  parallel_chunks(args.weights.size(), [args, factors = adam_factors(args)](Chunk chunk) HWY_ATTR {
    const Vector adams =
        splat(factors.step_size) * adam_direction(chunk, args, factors, chunk.load(args.gradients.as()));
    chunk.store(hn::MulAdd(splat(args.weight_decay), chunk.load(args.weights.as()), adams), args.gradients.as());
  });
}

void lengths(const optimizer::Lengths& args) {
  cpu::parallel_tasks(args.tensors.count(), [&](Index tensor, int /*worker*/) HWY_ATTR {
    Vector sum = hn::Zero(floats);
    for_chunks(values_of(args.tensors, tensor, args.values.size()), [&](Chunk chunk) HWY_ATTR {
      Vector value = chunk.load(args.values.as());
      if (args.minus.present()) value = value - chunk.load(args.minus.as());
      sum = hn::MulAdd(value, value, sum);
    });
    put(args.squares.as()[tensor], args.factor * hn::GetLane(hn::SumOfLanes(floats, sum)), args.squares.accumulate);
  });
}

void lamb(const optimizer::Lamb& args) {
  cpu::parallel_tasks(args.tensors.count(), [&](Index tensor, int /*worker*/) HWY_ATTR {
    const float rate = lamb_rate(args, tensor);
    for_chunks(values_of(args.tensors, tensor, args.weights.size()), [&](Chunk chunk) HWY_ATTR {
      chunk.store(hn::NegMulAdd(splat(rate), chunk.load(args.direction.as()), chunk.load(args.weights.as())),
                  args.weights.as());
    });
  });
}

void noise(const optimizer::Noise& args) {
  for (Index layer = 0; layer < args.squares.size(); ++layer) weigh_noise(args, layer);
}

void scale(const optimizer::Scale& args) {
  cpu::parallel_tasks(args.tensors.count(), [&](Index tensor, int /*worker*/) HWY_ATTR {
    const float factor = args.factors.as()[tensor];
    for_chunks(values_of(args.tensors, tensor, args.values.size()), [&](Chunk chunk) HWY_ATTR {
      chunk.store(splat(factor) * chunk.load(args.values.as()), args.values.as());
    });
  });
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(optimizer::Clip, clip);
WHORL_REGISTER_SIMD(optimizer::Sgd, sgd);
WHORL_REGISTER_SIMD(optimizer::Adam, adam);
WHORL_REGISTER_SIMD(optimizer::Direction, direction);
WHORL_REGISTER_SIMD(optimizer::Lengths, lengths);
WHORL_REGISTER_SIMD(optimizer::Lamb, lamb);
WHORL_REGISTER_SIMD(optimizer::Noise, noise);
WHORL_REGISTER_SIMD(optimizer::Scale, scale);

}  // namespace
}  // namespace whorl::kernels
#endif
