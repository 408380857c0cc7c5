#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/nn/optim/adam.h>
#include <whorl/nn/optim/lamb.h>
#include <whorl/nn/optim/muon.h>
#include <whorl/nn/optim/sgd.h>
#include <whorl/nn/optim/variance_sgd.h>
#include <whorl/workflows/runs/optimizers.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace whorl::workflows {
namespace {

template <bool decoupled>
std::unique_ptr<nn::Optimizer> make_adam(const nn::Parameters& parameters, const Hyperparameters& values) {
  return std::make_unique<nn::Adam>(parameters, nn::AdamOptions{.lr = values.lr,
                                                                .beta2 = values.beta2,
                                                                .weight_decay = values.weight_decay,
                                                                .decoupled = decoupled,
                                                                .clip = values.clip,
                                                                .groups = values.groups});
}

template <class Rule>
std::unique_ptr<nn::Optimizer> make_sgd(const nn::Parameters& parameters, const Hyperparameters& values) {
  return std::make_unique<Rule>(parameters, nn::SgdOptions{.lr = values.lr,
                                                           .momentum = values.momentum,
                                                           .weight_decay = values.weight_decay,
                                                           .clip = values.clip,
                                                           .groups = values.groups});
}

std::unique_ptr<nn::Optimizer> make_lamb(const nn::Parameters& parameters, const Hyperparameters& values) {
  return std::make_unique<nn::Lamb>(
      parameters,
      nn::LambOptions{
          .lr = values.lr, .weight_decay = values.weight_decay, .clip = values.clip, .groups = values.groups});
}

std::unique_ptr<nn::Optimizer> make_muon(const nn::Parameters& parameters, const Hyperparameters& values) {
  return std::make_unique<nn::Muon>(
      parameters,
      nn::MuonOptions{
          .lr = values.lr, .weight_decay = values.weight_decay, .clip = values.clip, .groups = values.groups});
}

}  // namespace

std::span<const OptimizerEntry> optimizers() {
  constexpr auto linear = OptimizerEntry::Scaling::linear;
  static const std::vector<OptimizerEntry> entries{
      {.name = "adam", .make = make_adam<false>},
      {.name = "adamw", .weight_decay = 0.01, .fits_decay_to_data = true, .make = make_adam<true>},
      {.name = "muon", .lr = 0.005, .weight_decay = 0.01, .fits_decay_to_data = true, .make = make_muon},
      {.name = "sgd", .lr = 0.01, .momentum = 0.9, .cae_clip = 1, .scaling = linear, .make = make_sgd<nn::Sgd>},
      {.name = "lamb", .lr = 0.01, .make = make_lamb},
      {.name = "variance-sgd",
       .lr = 0.1,
       .momentum = 0.9,
       .cae_clip = 1,
       .scaling = linear,
       .make = make_sgd<nn::VarianceSgd>}};
  return entries;
}

double OptimizerEntry::rate_factor(double times) const { return scaling == Scaling::linear ? times : std::sqrt(times); }

std::vector<std::string> optimizer_names() {
  std::vector<std::string> all;
  for (const OptimizerEntry& entry : optimizers()) all.push_back(entry.name);
  return all;
}

const OptimizerEntry& optimizer_named(const std::string& name) {
  const std::span<const OptimizerEntry> entries = optimizers();
  const auto found = std::ranges::find(entries, name, &OptimizerEntry::name);
  require(found != entries.end(), "{} must be one of {}, not '{}'.", "optimizer"_option,
          fmt::join(optimizer_names(), ", "), name);
  return *found;
}

std::string describe_default_rates() {
  std::map<double, std::vector<std::string>> names_by_rate;
  for (const OptimizerEntry& entry : optimizers()) {
    if (entry.lr) names_by_rate[*entry.lr].push_back(entry.name);
  }
  std::string description;
  for (const auto& [rate, users] : names_by_rate)
    description += fmt::format("; {} for {}", rate, fmt::join(users, " and "));
  return description;
}

}  // namespace whorl::workflows
