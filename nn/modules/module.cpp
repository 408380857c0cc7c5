#include <whorl/core/check.h>
#include <whorl/core/profile.h>
#include <whorl/core/random.h>
#include <whorl/nn/modules/module.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace whorl::nn {
namespace {

/// Refuses variables that a file would lose: two of one name, or one with more axes than its `stored_axes`.
void require_storable(const std::vector<std::pair<std::string, Variable*>>& variables) {
  std::set<std::string> names;
  for (const auto& [name, variable] : variables) {
    require(names.insert(name).second, "The model has two variables named '{}'. Give each part a name of its own.",
            name);
    const int axes = variable->stored_axes;
    const Extent space = variable->shape.space();
    const auto is_one = [](Index size) { return size == 1; };
    require(axes == 1 || (axes > 1 && axes <= 5 && std::all_of(space.begin(), space.end() - (axes - 2), is_one)),
            "The variable '{}' has the shape {}, which cannot be stored with {} axes.", name, variable->shape, axes);
  }
}

}  // namespace

Tensor Module::forward(const Tensor& /*x*/) {
  fail<InputError>("The module '{}' takes no single tensor. Override its forward, or give fit a loss that calls it.",
                   name_);
}

Tensor Module::operator()(const Tensor& x) {
  return in_own_layer([&] { return forward(x); });
}

Tensor Module::in_own_layer(const std::function<Tensor()>& work) const {
  const LayerScope in_layer(name_);
  return work();
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the weights' state
void Module::freeze(bool frozen) {
  for (const auto& [name, variable] : variables()) {
    require(variable->value.defined(), "freeze: the model must be initialised first.");
    if (variable->learned) Gradient::of_tracked(variable->value).set_frozen(frozen);
  }
}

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

Parameters Module::initialize(Device device, const InitOptions& options) {
  require_can_run(options.precision, device);
  require_storable(variables());
  set_name({});
  seed_ = options.seed;
  has_automatic_precision_ = options.precision == Precision::automatic;
  set_precision(has_automatic_precision_ ? Precision::fp32 : options.precision);
  const Precision narrowest = has_automatic_precision_ && has_fast_bf16(device) ? Precision::bf16 : precision_;
  auto learned = variables();
  std::erase_if(learned, [](const auto& named) { return !named.second->learned; });
  Parameters parameters(learned, device, field_type(narrowest, device) == DType::bfloat16);

  for (const auto& [name, variable] : variables()) {
    if (!variable->learned) variable->value = Tensor::empty(variable->shape, device);
    const Random random = Random(options.seed).fork("weights").fork(name);
    std::vector<float> values(variable->shape.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = variable->centre + variable->spread * static_cast<float>(2 * random.uniform(i) - 1);
    }
    variable->assign(values);
  }
  return parameters;
}

void Module::set_name(const std::string& name) {
  name_ = name.empty() ? "model" : name;
  for (const auto& [suffix, part] : parts_) part->set_name(name.empty() ? suffix : fmt::format("{}.{}", name, suffix));
}

void Module::set_precision(Precision precision) {
  precision_ = precision;
  for (const auto& [name, part] : parts_) part->set_precision(precision);
}

void Module::set_training(bool training) {
  training_ = training;
  for (const auto& [name, part] : parts_) part->set_training(training);
}

void Module::share_statistics(const std::shared_ptr<dist::Communicator>& communicator) {
  communicator_ = communicator;
  for (const auto& [name, part] : parts_) part->share_statistics(communicator);
}

void Module::set_recomputing(bool recomputing) {
  recomputing_ = recomputing;
  for (const auto& [name, part] : parts_) part->set_recomputing(recomputing);
}

Tensor Module::run_steps(std::span<const Step> steps, Tensor x) const {
  const auto run = [](std::span<const Step> some, Tensor y) {
    for (const Step& step : some) y = step(y);
    return y;
  };
  if (!recomputing_) return run(steps, std::move(x));
  const auto length = static_cast<std::size_t>(std::ceil(std::sqrt(steps.size())));
  for (std::size_t first = 0; first < steps.size(); first += length) {
    const std::span<const Step> some = steps.subspan(first, std::min(length, steps.size() - first));
    x = recompute([run, kept = std::vector(some.begin(), some.end()), x] { return run(kept, x); });
  }
  return x;
}

}  // namespace whorl::nn
