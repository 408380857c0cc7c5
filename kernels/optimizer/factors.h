// The scalar factors of the optimisers' updates, for the CPU and CUDA alike.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/kernels/host_device.h>
#include <whorl/kernels/optimizer/op.h>

#include <cmath>

namespace whorl::kernels::optimizer {

WHORL_HOST_DEVICE inline float clip_factor(const Clip& args) {
  const float factor = args.max_norm / (sqrtf(*args.squared_norm.as()) + 1e-6F);
  return factor > 1 ? 1 : factor;
}

struct AdamFactors {
  float mean_weight;    ///< The new gradient's weight in the mean: 1 - beta1.
  float square_weight;  ///< The squared gradient's weight in the mean square: 1 - beta2.
  float step_size;
  float root_correction;
  float shrink;
};

template <class Args>
WHORL_HOST_DEVICE AdamFactors averaging_factors(const Args& args, float rate, float decay) {
  const auto mean_weight = static_cast<float>(1 - args.beta1);
  const auto square_weight = static_cast<float>(1 - args.beta2);
  // The bias correction 1 - beta^step, in a form that does not lose its digits in float.
  const auto seen = [step = *args.step.as()](float weight) { return -expm1f(step * log1pf(-weight)); };
  return {.mean_weight = mean_weight,
          .square_weight = square_weight,
          .step_size = rate / seen(mean_weight),
          .root_correction = 1 / sqrtf(seen(square_weight)),
          .shrink = 1 - rate * decay};
}

WHORL_HOST_DEVICE inline AdamFactors adam_factors(const Adam& args) {
  return averaging_factors(args, *args.learning_rate.as(), args.decoupled_decay);
}

WHORL_HOST_DEVICE inline AdamFactors adam_factors(const Direction& args) { return averaging_factors(args, 1, 0); }

/// Returns the range of a tensor's values within a part of the buffer that has `size` values.
WHORL_HOST_DEVICE inline Range values_of(const Tensors& tensors, Index tensor, Index size) {
  const auto end_of = [&](Index which) {
    const Index end =
        which < 0 ? 0 : static_cast<Index>(tensors.table.as()[2 * which]) * Tensors::block - tensors.first;
    return end < 0 ? 0 : std::min(end, size);
  };
  return {.first = end_of(tensor - 1), .count = end_of(tensor) - end_of(tensor - 1)};
}

WHORL_HOST_DEVICE inline float lamb_rate(const Lamb& args, Index tensor) {
  const float weights = args.squares.as()[tensor];
  const float direction = args.squares.as()[args.tensors.count() + tensor];
  const bool scaled = args.tensors.table.as()[2 * tensor + 1] != 0 && weights > 0 && direction > 0;
  return *args.learning_rate.as() * (scaled ? sqrtf(weights) / sqrtf(direction) : 1);
}

WHORL_HOST_DEVICE inline void weigh_noise(const Noise& args, Index layer) {
  const float squares = args.squares.as()[layer];
  const float spread = args.spread.as()[layer];
  const float noise = args.pieces > 1 ? (spread - squares) / (args.pieces - 1) : spread / 2;
  const float measurements = *args.step.as() - (args.pieces > 1 ? 0 : 1);
  const float weight = measurements > 0 ? fmaxf(1 - args.decay, 1 / measurements) : 0;  // a plain mean at first
  float& signal = args.signal.as()[layer];
  float& variance = args.variance.as()[layer];
  signal += weight * (squares - noise - signal);
  variance += weight * (noise * args.samples - variance);
  const float whole = fmaxf(signal, 0) + variance / args.samples;
  args.shares.as()[layer] = variance > 0 ? fmaxf(signal / whole, args.least_share) : 1;
}

}  // namespace whorl::kernels::optimizer
