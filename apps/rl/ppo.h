// Proximal policy optimisation (Schulman et al., 2017) and generalised advantage estimation (Schulman et al., 2016).
#pragma once

#include <whorl/core/tensor.h>

#include <span>
#include <vector>

namespace whorl::rl {

/// For each step of an episode that ends after its last reward. `values` are those of the states before each.
std::vector<double> advantages_of(std::span<const double> rewards, std::span<const float> values, double discount,
                                  double lambda);

/// Potential-based shaping (Ng, Harada and Russell, 1999), as if each reward would stay until the episode's end. What
/// is left is each step's change, times the discounted steps that it would last. The first step counts as no change.
std::vector<double> changes_of(std::span<const double> rewards, double discount);

/// Takes from each advantage the mean of the other episodes' at that step. Where all began in one state, that removes
/// what the flow would have done anyway, and adds no bias since the others' noise is independent.
void subtract_peers(std::vector<std::vector<double>>& episodes);

/// To a mean of 0 and a standard deviation of 1.
void standardize(std::span<double> values);

/// What a Gaussian policy did in some steps, with equally many actions in each.
struct Decisions {
  std::vector<float> actions;
  std::vector<float> means;        ///< Round which they were drawn.
  std::vector<float> anchors;      ///< The means as the iteration began.
  std::vector<double> advantages;  ///< One a step.
};

struct Clipping {
  double sigma = 0.02;
  double range = 0.2;
  bool each_element = false;  ///< Each action has a ratio of its own, in place of their product.
};

struct PolicyLoss {
  Tensor sum;          ///< Over the steps, on the tape.
  double clipped = 0;  ///< How many steps' worth of ratios gave no gradient.
};

/// -min(r A, clip(r) A), r being how much likelier the actions are round `means` than they were when drawn.
/// The range of the clip is centred on the ratio at the anchors, so episodes from an older policy do not hold a newer
/// one back (Hilton, Cobbe and Schulman, 2022).
PolicyLoss clipped_loss(const Tensor& means, const Decisions& decisions, const Clipping& clipping);

}  // namespace whorl::rl
