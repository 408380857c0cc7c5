// The optimisers that a training run can name. To add one, add its entry to the list in optimizers.cpp.
#pragma once

#include <whorl/nn/optim/optimizer.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whorl::workflows {

/// The values with which a run makes its optimiser, once all defaults are filled in.
struct Hyperparameters {
  float lr = 0;
  float momentum = 0;
  float weight_decay = 0;
  float clip = 0;
  double beta2 = 0;  ///< The decay of Adam's second moment that suits the model.
  std::vector<nn::ParameterGroup> groups;
};

/// All that a training run knows about one optimiser.
struct OptimizerEntry {
  /// How the learning rate grows with the batch. A batch k times as large has k times fewer steps, so SGD's must each
  /// go k times as far (Goyal et al., 2017). An adaptive rule divides by the gradient's size, which shrinks by the
  /// root of k as long as it is mostly noise (Malladi et al., 2022).
  enum class Scaling : std::uint8_t { linear, square_root };

  std::string name;
  std::optional<double> lr;         ///< The default rate. If empty, it is the model's own rate for Adam.
  std::optional<double> momentum;   ///< The default momentum. If empty, the optimiser takes none.
  double weight_decay = 0;          ///< The default decay.
  bool fits_decay_to_data = false;  ///< A surrogate's default decay is instead larger, the less data there is.
  double cae_clip = 0.05;           ///< The default limit on the gradient's norm for cae. Other models have 1.
  Scaling scaling = Scaling::square_root;
  std::unique_ptr<nn::Optimizer> (*make)(const nn::Parameters&, const Hyperparameters&) = nullptr;

  /// Returns the factor on the learning rate for a batch that is `times` as large.
  double rate_factor(double times) const;
  /// Returns how many times as large a batch must be for the rate to double.
  Index growth_that_doubles_rate() const { return scaling == Scaling::linear ? 2 : 4; }
};

std::span<const OptimizerEntry> optimizers();
std::vector<std::string> optimizer_names();

/// Throws an InputError for a name that is not registered.
const OptimizerEntry& optimizer_named(const std::string& name);

/// Returns the entries' own default rates for the help, as in "; 0.01 for sgd and lamb".
std::string describe_default_rates();

}  // namespace whorl::workflows
