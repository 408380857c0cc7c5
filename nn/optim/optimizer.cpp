#include <fnmatch.h>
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

Optimizer::Optimizer(Parameters parameters, float rate, float clip, std::vector<ParameterGroup> groups)
    : parameters_(std::move(parameters)),
      gradients_(parameters_.gradients()),
      base_rate_(rate),
      clip_(clip),
      groups_(std::move(groups)),
      step_(parameters_.values().sibling({})),
      range_{.count = parameters_.values().size()},
      at_hand_(range_) {
  for (const Parameters::Entry& entry : parameters_.entries()) {
    const auto matches = [&](const ParameterGroup& group) {
      return fnmatch(group.names.c_str(), entry.name.c_str(), 0) == 0;
    };
    group_of_.push_back(std::ranges::find_if(groups_, matches) - groups_.begin());
  }
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    require(std::ranges::count(group_of_, group) > 0,
            "The parameter group '{}' matches no weights that an earlier group has not taken.", groups_[group].names);
    require(rate > 0 || !groups_[group].lr,
            "A parameter group with its own lr needs a positive lr for the optimiser too.");
  }
  groups_.emplace_back();
  while (learning_rates_.size() < groups_.size()) learning_rates_.push_back(step_.sibling({}));
  set_learning_rate(rate);
  set_steps_taken(0);
}

void Optimizer::shard(std::shared_ptr<dist::Communicator> ranks) {
  // Ranks that share the state must gather it together, even if a dry run ran out of memory before some had theirs.
  const bool has_state =
      ranks_ || std::ranges::any_of(state_, [](const auto& named) { return named.second.defined(); });
  const auto whole = has_state ? state() : std::map<std::string, Tensor>();
  ranks_ = std::move(ranks);
  range_ = at_hand_ = dist::aligned_part(ranks_->shard(), parameters_.values().size());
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
        copy(slice_of(whole), mine, whole.device().stream());
      } else {
        fill(slice_of(whole), 0);
      }
      ranks_->all_gather(whole);
    }
    if (wanted) state[name] = whole.defined() ? whole.to(Device::cpu()) : Tensor::zeros(gradients_.buffer.shape());
  }
  return state;
}

void Optimizer::set_state(const std::map<std::string, Tensor>& state) {
  for (auto& [name, mine] : state_) {
    if (!mine.defined() || mine.size() != range_.count) mine = step_.sibling({.w = range_.count});
    mine.assign(slice_of(state.at(name)).values());
  }
}

void Optimizer::sum_over_shards(const Tensor& values) const {
  if (ranks_) ranks_->sum(values);
}

void Optimizer::set_learning_rate(float rate) {
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const std::optional<float> own = groups_[group].lr;
    fill(learning_rates_[group], own ? rate / base_rate_ * *own : rate);
  }
}

// A float stops counting at 2^24, long after Adam's corrections have faded.
void Optimizer::set_steps_taken(Index steps) {
  steps_taken_ = steps;
  fill(step_, static_cast<float>(steps));
}

Optimizer::Slice Optimizer::take_slice(Range values, std::size_t group) {
  const Index first = std::clamp(values.first, range_.first, range_.end());
  at_hand_ = {.first = first, .count = std::clamp(values.end(), first, range_.end()) - first};
  const auto part = [&](const Tensor& flat) { return flat.alias({.w = at_hand_.count}, first); };
  return {.first = first,
          .weights = part(parameters_.values()),
          .rounded = ranks_ ? Tensor() : part(parameters_.rounded()),
          .gradients = part(gradients_.buffer),
          .learning_rate = learning_rates_[group],
          .step = step_,
          .weight_decay = groups_[group].weight_decay};
}

// Neighbours in one group are updated together. Every rank takes every slice, since an update may sum over the ranks.
void Optimizer::update_by_groups() {
  const auto& entries = gradients_.entries;
  const auto rule_of = [&](std::size_t entry) {
    return std::pair(group_of_[entry], entries[entry].gradient.is_frozen());
  };
  for (std::size_t first = 0, end = 0; first < entries.size(); first = end) {
    while (end < entries.size() && rule_of(end) == rule_of(first)) ++end;
    const Index stop = end < entries.size() ? entries[end].offset : gradients_.buffer.size();
    if (!entries[first].gradient.is_frozen())
      update(take_slice({.first = entries[first].offset, .count = stop - entries[first].offset}, group_of_[first]));
  }
}

void Optimizer::step() {
  for (auto& [name, mine] : state_) {
    if (mine.defined()) continue;
    const DryRun::Pause pause;  // the buffer outlives a dry run, so its zeros must really be written
    mine = Tensor::zeros({.w = range_.count}, step_.device());
  }
  for (const auto& entry : gradients_.entries) {
    entry.gradient.zero_if_unset();
    entry.gradient.consume();
  }
  const Slice slice = take_slice(range_, groups_.size() - 1);
  run(kernels::arithmetic::Fill{.value = 1, .y = {step_.view(), /*accumulate=*/true}});
  before_clipping(slice);
  if (clip_ > 0) {
    const Tensor squared_norm = step_.sibling({});
    run(kernels::sum::Channels{.x = slice.gradients, .squared = true, .sums = squared_norm});
    sum_over_shards(squared_norm);
    run(kernels::optimizer::Clip{.max_norm = clip_, .squared_norm = squared_norm, .gradients = slice.gradients});
  }
  update_by_groups();
  if (!ranks_) return;
  ranks_->all_gather(parameters_.values());
  if (parameters_.rounded().defined())
    run(kernels::arithmetic::Cast{.x = parameters_.values(), .y = parameters_.rounded()});
}

}  // namespace whorl::nn
