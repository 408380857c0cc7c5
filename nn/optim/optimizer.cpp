#include <whorl/core/dry_run.h>
#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/kernels/sum/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/optim/optimizer.h>

#include <algorithm>

namespace whorl::nn {

using kernels::run;

Optimizer::Optimizer(Parameters parameters, float rate, float clip)
    : parameters_(std::move(parameters)),
      gradients_(parameters_.gradients()),
      base_rate_(rate),
      clip_(clip),
      learning_rate_(parameters_.values().sibling({})),
      step_(parameters_.values().sibling({})),
      range_{.count = parameters_.values().size()} {
  set_learning_rate(rate);
  set_steps_taken(0);
}

void Optimizer::shard(std::shared_ptr<dist::Communicator> ranks) {
  // Ranks that share the state must gather it together, even if a dry run ran out of memory before some had theirs.
  const bool has_state =
      ranks_ || std::ranges::any_of(state_, [](const auto& named) { return named.second.defined(); });
  const auto whole = has_state ? state() : std::map<std::string, Tensor>();
  ranks_ = std::move(ranks);
  range_ = dist::aligned_part(ranks_->shard(), parameters_.values().size());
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

void Optimizer::set_learning_rate(float rate) { fill(learning_rate_, rate); }

// A float stops counting at 2^24, long after Adam's corrections have faded.
void Optimizer::set_steps_taken(Index steps) { fill(step_, static_cast<float>(steps)); }

void Optimizer::step() {
  for (auto& [name, mine] : state_) {
    if (mine.defined()) continue;
    const DryRun::Pause pause;  // the buffer outlives a dry run, so its zeros must really be written
    mine = Tensor::zeros({.w = range_.count}, step_.device());
  }
  for (const auto& entry : gradients_.entries) {
    entry.gradient.zero_if_unset();
    entry.gradient.reset();
  }
  const Slice slice{.first = range_.first,
                    .weights = slice_of(parameters_.values()),
                    .rounded = ranks_ ? Tensor() : parameters_.rounded(),
                    .gradients = slice_of(gradients_.buffer),
                    .learning_rate = learning_rate_,
                    .step = step_};
  run(kernels::arithmetic::Fill{.value = 1, .y = {step_.view(), /*accumulate=*/true}});
  before_clipping(slice);
  if (clip_ > 0) {
    const Tensor squared_norm = step_.sibling({});
    run(kernels::sum::Channels{.x = slice.gradients, .squared = true, .sums = squared_norm});
    sum_over_shards(squared_norm);
    run(kernels::optimizer::Clip{.max_norm = clip_, .squared_norm = squared_norm, .gradients = slice.gradients});
  }
  update(slice);
  if (!ranks_) return;
  ranks_->all_gather(parameters_.values());
  if (parameters_.rounded().defined())
    run(kernels::arithmetic::Cast{.x = parameters_.values(), .y = parameters_.rounded()});
}

}  // namespace whorl::nn
