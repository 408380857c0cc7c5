#include <whorl/core/random.h>
#include <whorl/nn/module.h>

#include <algorithm>

namespace whorl::nn {

Variable& Module::declare(std::string name, const Variable& variable) {
  return *variables_.emplace_back(std::move(name), std::make_unique<Variable>(variable)).second;
}

std::vector<std::pair<std::string, Variable*>> Module::variables() const {
  std::vector<std::pair<std::string, Variable*>> all;
  all.reserve(variables_.size());
  for (const auto& [name, variable] : variables_) all.emplace_back(name, variable.get());
  for (const auto& [prefix, part] : parts_) {
    for (const auto& [name, variable] : part->variables()) all.emplace_back(prefix + "." += name, variable);
  }
  return all;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the variables that it owns
Parameters Module::initialize(Device device, std::uint64_t seed) {
  auto learned = variables();
  std::erase_if(learned, [](const auto& named) { return !named.second->learned; });
  Parameters parameters(learned, device);

  for (const auto& [name, variable] : variables()) {
    if (!variable->learned) variable->value = Tensor::empty(variable->shape, device);
    const Random random = Random(seed).fork("weights").fork(name);
    std::vector<float> values(variable->shape.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = variable->centre + variable->spread * static_cast<float>(2 * random.uniform(i) - 1);
    }
    variable->value.assign(values);
  }
  return parameters;
}

void Module::set_training(bool training) {
  training_ = training;
  for (const auto& [name, part] : parts_) part->set_training(training);
}

void Module::share_statistics(const std::shared_ptr<dist::Communicator>& communicator) {
  communicator_ = communicator;
  for (const auto& [name, part] : parts_) part->share_statistics(communicator);
}

Tensor Sequential::forward(const Tensor& x) {
  Tensor y = x;
  for (const auto& step : steps_) y = step(y);
  return y;
}

}  // namespace whorl::nn
