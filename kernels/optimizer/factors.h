// The numbers that all values of an update share.
#pragma once

#include <whorl/kernels/host_device.h>
#include <whorl/kernels/optimizer/op.h>

#include <cmath>

namespace whorl::kernels::optimizer {

WHORL_HOST_DEVICE inline float clip_factor(const Clip& args) {
  const float factor = args.max_norm / (sqrtf(*args.squared_norm.as()) + 1e-6F);
  return factor > 1 ? 1 : factor;
}

struct AdamFactors {
  float mean_weight;    ///< Of the new gradient in the mean.
  float square_weight;  ///< Of its square in the mean square.
  float step_size;
  float root_correction;
  float shrink;
};

WHORL_HOST_DEVICE inline AdamFactors adam_factors(const Adam& args) {
  const auto mean_weight = static_cast<float>(1 - args.beta1);
  const auto square_weight = static_cast<float>(1 - args.beta2);
  const float rate = *args.learning_rate.as();
  // 1 - beta^step, which would lose most of its digits in float if it were computed that way.
  const auto seen = [step = *args.step.as()](float weight) { return -expm1f(step * log1pf(-weight)); };
  return {.mean_weight = mean_weight,
          .square_weight = square_weight,
          .step_size = rate / seen(mean_weight),
          .root_correction = 1 / sqrtf(seen(square_weight)),
          .shrink = 1 - rate * args.decoupled_decay};
}

}  // namespace whorl::kernels::optimizer
