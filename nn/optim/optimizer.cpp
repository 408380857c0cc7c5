#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/kernels/sum/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/optim/optimizer.h>
#include <algorithm>

namespace whorl::nn {

using kernels::run;

Optimizer::Optimizer(Parameters parameters, float rate, float clip, const std::vector<std::string>& kept)
    : parameters_(std::move(parameters)),
      gradients_(parameters_.gradients()),
      base_rate_(rate),
      clip_(clip),
      learning_rate_(parameters_.values().sibling({})),
      step_(parameters_.values().sibling({})),
      part_{.count = parameters_.values().size()} {
  for (const std::string& name : kept) state_[name] = {};
  set_learning_rate(rate);
  set_steps_taken(0);
}

void Optimizer::shard(std::shared_ptr<dist::Communicator> ranks) {
  // Ranks that share the state must gather it together, even if a dry run ran out of memory before some had theirs.
  const bool has_state =
      ranks_ || std::ranges::any_of(state_, [](const auto& named) { return named.second.defined(); });
  const auto whole = has_state ? state() : std::map<std::string, Tensor>();
  ranks_ = std::move(ranks);
  part_ = dist::aligned_part(ranks_->shard(), parameters_.values().size());
  if (has_state) set_state(whole);
}

std::map<std::string, Tensor> Optimizer::state(bool wanted) const {
  std::map<std::string, Tensor> state;
  for (const auto& [name, mine] : state_) {
    Tensor whole = mine;
    if (ranks_) {
      // The gradients' buffer is idle between steps, and its padding gets zeros back.
      whole = gradients_.buffer;
      if (mine.defined()) {
        copy(part_of(whole), mine, whole.device().stream());
      } else {
        fill(part_of(whole), 0);
      }
      ranks_->all_gather(whole);
    }
    if (wanted) state[name] = whole.defined() ? whole.to(Device::cpu()) : Tensor::zeros(gradients_.buffer.shape());
  }
  return state;
}

void Optimizer::set_state(const std::map<std::string, Tensor>& state) {
  for (auto& [name, mine] : state_) {
    if (!mine.defined() || mine.size() != part_.count) mine = step_.sibling({.w = part_.count});
    mine.assign(part_of(state.at(name)).values());
  }
}

void Optimizer::sum_over_parts(const Tensor& values) const {
  if (ranks_) ranks_->sum(values);
}

void Optimizer::measure_noise() {
  noise_ = std::make_shared<GradientNoise>(parameters_);
  state_["previous_gradient"] = {};
}

void Optimizer::set_learning_rate(float rate) { fill(learning_rate_, rate); }

// A float stops counting at 2^24, long after Adam's corrections have faded.
void Optimizer::set_steps_taken(Index steps) { fill(step_, static_cast<float>(steps)); }

void Optimizer::step() {
  for (auto& [name, mine] : state_) {
    if (mine.defined()) continue;
    const DryRun::Pause for_real;
    mine = Tensor::zeros({.w = part_.count}, step_.device());
  }
  for (const auto& entry : gradients_.entries) {
    entry.gradient.zero_if_unset();
    entry.gradient.reset();
  }
  const Part part{.first = part_.first,
                  .weights = part_of(parameters_.values()),
                  .rounded = ranks_ ? Tensor() : parameters_.rounded(),
                  .gradients = part_of(gradients_.buffer),
                  .learning_rate = learning_rate_,
                  .step = step_};
  run(kernels::arithmetic::Fill{.value = 1, .y = {step_.view(), /*accumulate=*/true}});
  if (noise_) {
    noise_->end_step(part_of(gradients_.buffer), part_.first, kept("previous_gradient"), step_,
                     [this](const Tensor& sums) { sum_over_parts(sums); });
  }
  if (clip_ > 0) {
    const Tensor squared_norm = step_.sibling({});
    run(kernels::sum::Channels{.x = part.gradients, .squared = true, .sums = squared_norm});
    sum_over_parts(squared_norm);
    run(kernels::optimizer::Clip{.max_norm = clip_, .squared_norm = squared_norm, .gradients = part.gradients});
  }
  update(part);
  if (!ranks_) return;
  ranks_->all_gather(parameters_.values());
  if (parameters_.rounded().defined())
    run(kernels::arithmetic::Cast{.x = parameters_.values(), .y = parameters_.rounded()});
}

Sgd::Sgd(const Parameters& parameters, const SgdOptions& options)
    : Optimizer(parameters, options.lr, options.clip, {"velocity"}), options_(options) {}

void Sgd::descend(const Part& part) const {
  run(kernels::optimizer::Sgd{.momentum = options_.momentum,
                              .weight_decay = options_.weight_decay,
                              .learning_rate = part.learning_rate,
                              .gradients = part.gradients,
                              .velocity = kept("velocity"),
                              .weights = part.weights,
                              .rounded = part.rounded});
}

VarianceSgd::VarianceSgd(const Parameters& parameters, const SgdOptions& options) : Sgd(parameters, options) {
  measure_noise();
}

void VarianceSgd::update(const Part& part) {
  noise()->scale(part.gradients, part.first);
  descend(part);
}

Adam::Adam(const Parameters& parameters, const AdamOptions& options)
    : Optimizer(parameters, options.lr, options.clip, {"mean", "mean_square"}), options_(options) {}

void Adam::update(const Part& part) {
  run(kernels::optimizer::Adam{.beta1 = options_.beta1,
                               .beta2 = options_.beta2,
                               .epsilon = options_.epsilon,
                               .weight_decay = options_.decoupled ? 0 : options_.weight_decay,
                               .decoupled_decay = options_.decoupled ? options_.weight_decay : 0,
                               .learning_rate = part.learning_rate,
                               .step = part.step,
                               .gradients = part.gradients,
                               .mean = kept("mean"),
                               .mean_square = kept("mean_square"),
                               .weights = part.weights,
                               .rounded = part.rounded});
}

Lamb::Lamb(const Parameters& parameters, const LambOptions& options)
    : Optimizer(parameters, options.lr, options.clip, {"mean", "mean_square"}), options_(options) {
  constexpr Index block = kernels::optimizer::Tensors::block;
  require(parameters.values().size() <= block << 24, "Lamb takes at most {} parameters.", block << 24);
  std::vector<float> table;
  for (const auto& [name, variable, offset] : parameters.entries()) {
    table.push_back(static_cast<float>(divide_up(offset + variable.shape.size(), block)));
    table.push_back(variable.stored_axes > 1 ? 1 : 0);
  }
  tensors_ = Tensor::from_values({.w = std::ssize(parameters.entries()), .c = 2}, table, parameters.values().device());
}

void Lamb::update(const Part& part) {
  namespace steps = kernels::optimizer;
  const steps::Tensors tensors{.table = tensors_, .first = part.first};
  const Tensor squares = tensors_.sibling(tensors_.shape());
  run(steps::Direction{.beta1 = options_.beta1,
                       .beta2 = options_.beta2,
                       .epsilon = options_.epsilon,
                       .weight_decay = options_.weight_decay,
                       .step = part.step,
                       .weights = part.weights,
                       .gradients = part.gradients,
                       .mean = kept("mean"),
                       .mean_square = kept("mean_square")});
  const Shape each{.c = tensors.count()};
  run(steps::Lengths{.tensors = tensors, .values = part.weights, .squares = squares.alias(each)});
  run(steps::Lengths{.tensors = tensors, .values = part.gradients, .squares = squares.alias(each, each.c)});
  sum_over_parts(squares);
  run(steps::Lamb{.tensors = tensors,
                  .learning_rate = part.learning_rate,
                  .squares = squares,
                  .direction = part.gradients,
                  .weights = part.weights,
                  .rounded = part.rounded});
}

}  // namespace whorl::nn
