#include <whorl/apps/rl/ppo.h>
#include <whorl/nn/ops/operands.h>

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

// There is only one number per element here, against hundreds in the layers before, so the host does the arithmetic.
PolicyLoss clipped_loss(const Tensor& means, const Minibatch& minibatch, const Clipping& clipping) {
  const std::vector<float> now = means.values();
  require(now.size() == minibatch.actions.size(), "clipped_loss: expected {} means, not {}.", minibatch.actions.size(),
          now.size());
  const std::size_t in_a_step = now.size() / minibatch.advantages.size();
  const std::size_t in_a_ratio = clipping.each_element ? 1 : in_a_step;
  const double weight = static_cast<double>(in_a_ratio) / static_cast<double>(in_a_step);
  const double variance = clipping.sigma * clipping.sigma;
  const auto ratio_at = [&](const std::vector<float>& others, std::size_t first) {
    constexpr double largest_logarithm = 20;  // keeps a stray step from overflowing the gradient
    double logarithm = 0;
    for (std::size_t i = first; i < first + in_a_ratio; ++i) {
      const double action = minibatch.actions[i];
      logarithm += (std::pow(action - minibatch.means[i], 2) - std::pow(action - others[i], 2)) / (2 * variance);
    }
    return std::exp(std::min(logarithm, largest_logarithm));
  };

  double loss = 0;
  double clipped = 0;
  std::vector<float> slopes(now.size());
  for (std::size_t first = 0; first < now.size(); first += in_a_ratio) {
    const double ratio = ratio_at(now, first);
    const double centre = ratio_at(minibatch.proximal_means, first);
    const double advantage = weight * minibatch.advantages[first / in_a_step];
    const double bounded = std::clamp(ratio, centre * (1 - clipping.range), centre * (1 + clipping.range));
    loss -= std::min(ratio * advantage, bounded * advantage);
    if (bounded * advantage < ratio * advantage) {
      clipped += weight;
      continue;
    }
    for (std::size_t i = first; i < first + in_a_ratio; ++i)
      slopes[i] = static_cast<float>(-advantage * ratio * (minibatch.actions[i] - now[i]) / variance);
  }

  const Tensor sum = Tensor::from_values({}, std::array{static_cast<float>(loss)}, means.device());
  const auto backward = [slopes, shape = means.shape(), dmeans = Gradient(means)](const Tensor& dsum) mutable {
    const float factor = dsum.item();
    for (float& slope : slopes) slope *= factor;
    nn::pass_gradient(dmeans, Tensor::from_values(shape, slopes, dsum.device()));
  };
  return {.sum = record(sum, {means}, backward), .clipped = clipped};
}

}  // namespace whorl::rl
