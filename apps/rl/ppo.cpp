#include <whorl/apps/rl/ppo.h>
#include <whorl/core/check.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/reduce.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::rl {

std::vector<double> advantages_of(std::span<const double> rewards, std::span<const float> values, double discount,
                                  double lambda) {
  std::vector<double> advantages(rewards.size());
  double next_value = 0;
  double next_advantage = 0;
  for (std::size_t step = rewards.size(); step-- > 0;) {
    advantages[step] = rewards[step] + discount * (next_value + lambda * next_advantage) - values[step];
    next_value = values[step];
    next_advantage = advantages[step];
  }
  return advantages;
}

std::vector<double> shaped_rewards(std::span<const double> rewards, double discount) {
  std::vector<double> changes(rewards.size());
  double steps_left = 0;
  for (std::size_t step = rewards.size(); step-- > 1;) {
    steps_left = 1 + discount * steps_left;
    changes[step] = steps_left * (rewards[step] - rewards[step - 1]);
  }
  return changes;
}

void subtract_peers(std::vector<std::vector<double>>& episodes) {
  for (std::size_t step = 0;; ++step) {
    std::vector<double*> peers;
    double sum = 0;
    for (std::vector<double>& episode : episodes) {
      if (step < episode.size()) sum += *peers.emplace_back(&episode[step]);
    }
    if (peers.size() < 2) return;
    for (double* advantage : peers) *advantage -= (sum - *advantage) / static_cast<double>(peers.size() - 1);
  }
}

void standardize(std::span<double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  for (double& value : values) value -= mean;
  const double spread = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count);
  for (double& value : values) value /= spread + 1e-12;
}

PolicyLoss clipped_loss(const Tensor& means, const Minibatch& minibatch, const Clipping& clipping) {
  require(means.size() == std::ssize(minibatch.actions), "clipped_loss: expected {} means, not {}.",
          minibatch.actions.size(), means.size());
  const Index steps = std::ssize(minibatch.advantages);
  const Shape shape{.n = steps, .c = means.size() / steps};
  const auto tensor_of = [&](const Shape& own, const auto& values) {
    Tensor tensor = means.sibling(own);
    tensor.assign(std::vector<float>(values.begin(), values.end()));
    return tensor;
  };
  const Tensor actions = tensor_of(shape, minibatch.actions);
  const Tensor behaviour = tensor_of(shape, minibatch.means);
  const auto ratio_at = [&](const Tensor& others) {
    constexpr float largest_logarithm = 20;  // keeps a stray step from overflowing the gradient
    const Tensor logarithms = nn::fuse([&] {
      return (nn::square(actions - behaviour) - nn::square(actions - others)) / (2 * clipping.sigma * clipping.sigma);
    });
    return nn::exp(
        nn::minimum(clipping.each_element ? logarithms : nn::sum(logarithms, nn::Axis::c), largest_logarithm));
  };

  const Tensor ratio = ratio_at(nn::reshape(means, shape));
  const Tensor centre = ratio_at(tensor_of(shape, minibatch.proximal_means));
  const Tensor advantage = tensor_of({.n = steps}, minibatch.advantages);
  const Tensor gain = ratio * advantage;
  const Tensor bounded = nn::clamp(ratio, centre * (1 - clipping.range), centre * (1 + clipping.range)) * advantage;
  return {.sum = nn::mean(nn::minimum(gain, bounded)) * -steps,
          .clipped = nn::sum(bounded < gain).item() / static_cast<double>(gain.shape().c)};
}

}  // namespace whorl::rl
