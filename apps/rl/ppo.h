// Proximal policy optimisation (Schulman et al., 2017) and generalised advantage estimation (Schulman et al., 2016).
#pragma once

#include <whorl/core/tensor.h>

#include <span>
#include <vector>

namespace whorl::rl {

/// Returns the generalised advantage of each step of an episode that ends after its last reward. `values` holds the
/// critic's value of the state before each step.
std::vector<double> advantages_of(std::span<const double> rewards, std::span<const float> values, double discount,
                                  double lambda);

/// Returns the rewards after potential-based shaping (Ng, Harada and Russell, 1999). The potential assumes that the
/// last reward repeats until the episode ends. A shaped reward is then the change in reward times the discounted number
/// of steps that remain, and 0 for the first step.
std::vector<double> shaped_rewards(std::span<const double> rewards, double discount);

/// Subtracts from each advantage the mean of the other episodes' advantages at that step. If all episodes began in one
/// state, this removes what the flow would have done anyway. It adds no bias, since their noise is independent.
void subtract_peers(std::vector<std::vector<double>>& episodes);

/// Shifts and scales the values to a mean of 0 and a standard deviation of 1.
void standardize(std::span<double> values);

/// A minibatch of a Gaussian policy's steps, each with equally many actions.
struct Minibatch {
  std::vector<float> actions;
  std::vector<float> means;           ///< The behaviour policy's means, around which the actions were drawn.
  std::vector<float> proximal_means;  ///< The proximal policy's means: the actor's when the iteration began.
  std::vector<double> advantages;     ///< One for each step.
};

struct Clipping {
  double sigma = 0.02;
  double range = 0.2;
  bool each_element = false;  ///< Clips each element's probability ratio, in place of their product.
};

struct PolicyLoss {
  Tensor sum;          ///< The loss summed over the steps, ready for `backward`.
  double clipped = 0;  ///< The number of clipped ratios, divided by the ratios per step.
};

/// Returns PPO's loss, -min(r A, clip(r) A), where r is the actions' probability under `means` over that under the
/// behaviour policy. The clipping range is centred on the proximal policy's ratio, so episodes from an older policy do
/// not hold a newer one back (Hilton, Cobbe and Schulman, 2022).
PolicyLoss clipped_loss(const Tensor& means, const Minibatch& minibatch, const Clipping& clipping);

}  // namespace whorl::rl
