#include <whorl/core/check.h>
#include <whorl/core/graph.h>
#include <whorl/core/noise_scope.h>
#include <whorl/core/profile.h>
#include <whorl/dist/parallel/partition.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/reduce_steps.h>
#include <whorl/nn/ops/slicing.h>
#include <whorl/nn/train/training_step.h>

#include <set>
#include <utility>

namespace whorl::nn {
namespace {

Device device_of(const std::vector<Objective>& objectives) {
  require(!objectives.empty(), "A step needs at least one optimiser.");
  return objectives.front().optimizer.parameters().values().device();
}

Tensor samples_of(const Tensor& all, Range samples) {
  if (!all.defined() || samples.count == all.shape().n) return all;
  Tensor some = all.alias(all.shape().with_samples(samples.count), all.shape().offset(samples.first, 0, 0, 0));
  if (!all.device().is_cuda()) return some;
  Tensor aligned = some.sibling(some.shape());  // as the kernels that were tuned for it expect
  copy(aligned, some, all.device().stream());
  return aligned;
}

struct SumOverRanks {
  void operator()(const View& values) const {
    was_called = true;
    ranks->sum(values);
  }

  std::shared_ptr<dist::Communicator> ranks;
  mutable bool was_called = false;
};

/// Refuses a loss that is neither a share nor made from whole sums. Its tensors were made by hand, and may well differ
/// from rank to rank.
void require_from_batch(const Tensor& loss, const std::shared_ptr<const BatchPart>& part) {
  require(!part || loss.placement().part || part->sum_over_ranks.target<SumOverRanks>()->was_called,
          "The loss uses none of the batch's tensors, so it cannot be divided among ranks or micro-batches. Put each "
          "tensor that has a row for each sample in Batch::named, and draw noise with randn_like(batch.input, shape).");
}

void require_own_parameters(const std::vector<Objective>& objectives) {
  std::set<const void*> taken;
  for (const Objective& objective : objectives) {
    for (const Parameters::Entry& entry : objective.optimizer.parameters().entries()) {
      require(taken.insert(entry.variable.value.data()).second,
              "Two optimisers have the weights '{}'. Give each a part of the model, with Parameters::of.", entry.name);
    }
  }
}

/// Freezes some weights for a scope, so that another optimiser's loss spends no work on their gradients.
class FrozenWeights {
 public:
  FrozenWeights() = default;
  ~FrozenWeights() {
    for (const Gradient& gradient : gradients_) gradient.set_frozen(false);
  }
  FrozenWeights(const FrozenWeights&) = delete;
  FrozenWeights& operator=(const FrozenWeights&) = delete;

  void add(const Parameters& parameters) {
    for (const Parameters::Entry& entry : parameters.entries()) {
      if (const Gradient gradient(entry.variable.value); gradient) gradients_.emplace_back(gradient).set_frozen(true);
    }
  }

 private:
  std::vector<Gradient> gradients_;
};

}  // namespace

/// One loss, with the optimisers that follow it.
struct TrainingStep::Phase {
  LossFunction loss;
  std::vector<Optimizer*> optimizers;
  std::vector<std::unique_ptr<dist::Reducer>> reducers;
};

Sharing::Sharing(const dist::Group& group, int split_domain) {
  require(split_domain > 0 && group.size() % split_domain == 0,
          "{} {} needs a multiple of {} ranks, and this job has {}.", "split-domain"_option, split_domain, split_domain,
          group.size());
  shard = {.index = group.rank() / split_domain, .count = group.size() / split_domain};
  part = {.index = group.rank() % split_domain, .count = split_domain};
}

TrainingStep::TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options)
    : TrainingStep(model, std::vector<Objective>{{.optimizer = optimizer}}, group, std::move(options)) {}

TrainingStep::TrainingStep(Module& model, const std::vector<Objective>& objectives, const dist::Group& group,
                           StepOptions options)
    : model_(model),
      options_(std::move(options)),
      device_(device_of(objectives)),
      rank_(group.shard()),
      sharing_(group, options_.split_domain),
      captured_(device_, group, [this](const io::Batch& batch) { return enqueue(batch); }, options_.capture) {
  require(options_.micro_batch >= 0, "{} cannot be negative.", "micro-batch"_option);
  require_own_parameters(objectives);
  for (std::optional<std::size_t> common; const auto& [optimizer, loss] : objectives) {
    if (loss || !common) phases_.push_back({.loss = loss ? loss : options_.loss});
    if (!loss && !common) common = phases_.size() - 1;
    Phase& phase = loss ? phases_.back() : phases_[common.value_or(0)];
    phase.optimizers.push_back(optimizers_.emplace_back(&optimizer));
    phase.reducers.push_back(std::make_unique<dist::Reducer>(
        optimizer.parameters().gradients(), group,
        dist::Reducer::Options{
            .sum = options_.reduce,
            .scatter = options_.shard_optimizer,
            .before_sum = [own = &optimizer](const Tensor& bucket) { own->on_bucket_ready(bucket); }}));
    // This comes first, since the optimiser holds an earlier step's communicator and its memory until it gets a new
    // one.
    if (options_.shard_optimizer) optimizer.shard(dist::Communicator::create(group, device_));
  }
  all_ranks_ = dist::Communicator::create(group, device_, {options_.reduce.algorithm});
  if (sharing_.part.count > 1) halos_ = dist::Communicator::create(group.split(sharing_.shard.index), device_);
  for (Optimizer* optimizer : optimizers_) optimizer->on_attach(group);
  const bool has_default_loss = phases_.size() == 1 && phases_[0].loss.target<detail::DefaultLoss>() != nullptr;
  if (device_.is_cuda() && (options_.count_on_device || has_default_loss)) count_ = Tensor::empty({}, device_);
  captured_.set_checking(options_.check_replays);
  model.share_statistics(options_.global_statistics ? all_ranks_ : nullptr);
  model.set_recomputing(options_.recompute);
}

TrainingStep::~TrainingStep() {
  for (Optimizer* optimizer : optimizers_) optimizer->on_detach();
  model_.share_statistics(nullptr);
  model_.set_recomputing(false);
}

Tensor TrainingStep::operator()(const io::Batch& batch) {
  captured_.set_noise(model_.seed(), optimizers_.front()->steps_taken());
  latest_ = {};
  const Tensor numbers = captured_(with_count_on_device(batch));
  for (Optimizer* optimizer : optimizers_) optimizer->count_step();
  if (!term_names_.empty()) latest_ = numbers;
  return numbers.alias({});
}

std::vector<std::pair<std::string, double>> TrainingStep::terms() const {
  std::vector<std::pair<std::string, double>> terms;
  const std::vector<float> numbers = latest_.defined() ? latest_.values() : std::vector<float>();
  for (std::size_t i = 1; i < numbers.size(); ++i) terms.emplace_back(term_names_.at(i - 1), numbers[i]);
  return terms;
}

io::Batch TrainingStep::with_count_on_device(io::Batch batch) const {
  if (!count_.defined() || !batch.mask.defined() || batch.count.defined()) return batch;
  const LayerScope in_layer("loss");
  fill(count_, static_cast<float>(std::max<Index>(std::exchange(batch.global_values, 0), 1)));
  batch.count = count_;
  return batch;
}

std::shared_ptr<const Partition> TrainingStep::partition_of(const io::Batch& batch) const {
  require((volume(batch.whole) > 0) == (halos_ != nullptr),
          "A step with split_domain takes parts of samples, and no other does. Give the loader the step's Sharing.");
  if (!halos_) return nullptr;
  const int axis = split_axis(batch.whole);
  return Partition{.ranks = halos_, .axis = axis}.with_rows(batch.whole[axis]);
}

// Every rank takes the same number of passes, since batch norm sums over all ranks in each pass.
int TrainingStep::passes_for(const io::Batch& batch) const {
  if (options_.micro_batch == 0) return 1;
  const Index most_samples = divide_up(batch.global_samples, sharing_.shard.count);
  return static_cast<int>(std::max<Index>(1, divide_up(most_samples, options_.micro_batch)));
}

Index TrainingStep::micro_batches_of(const io::Batch& batch) const {
  // The parts of one sample are not independent of each other.
  if (sharing_.part.count > 1) return 1;
  return std::min(batch.global_samples, Index{passes_for(batch)} * sharing_.shard.count);
}

std::shared_ptr<const BatchPart> TrainingStep::part_of(const io::Batch& batch, Range samples) const {
  const bool is_micro_batch = passes_for(batch) > 1;
  if (rank_.count == 1 && !is_micro_batch) return nullptr;
  const Index own = batch.input.shape().n;
  const Index all = batch.global_samples > 0 ? batch.global_samples : std::max<Index>(own, 1) * sharing_.shard.count;
  // A source that deals its samples out in another way than the loader still gets other noise on each rank.
  const Range usual = sharing_.shard.part_of(all);
  samples.first += usual.count == own ? usual.first : (sharing_.shard.index + 1) * all;
  return std::make_shared<BatchPart>(BatchPart{.samples = samples,
                                               .global_samples = all,
                                               .domain_parts = sharing_.part.count,
                                               .rank = rank_,
                                               .is_micro_batch = is_micro_batch,
                                               .sum_over_ranks = SumOverRanks{.ranks = all_ranks_}});
}

Tensor TrainingStep::in_passes(const io::Batch& batch, const PassWork& work) const {
  const int passes = passes_for(batch);
  const auto partition = partition_of(batch);
  const Index draws = NoiseScope::current().draws;
  Tensor total;
  for (int pass = 0; pass < passes; ++pass) {
    const Range samples = Shard{.index = pass, .count = passes}.part_of(batch.input.shape().n);
    io::Batch some = batch;
    for (const auto& [name, tensor] : batch.named) {
      require(tensor.shape().n == batch.input.shape().n,
              "The batch's tensor '{}' has the shape {}, but the input has {} samples.", name, tensor.shape(),
              batch.input.shape().n);
    }
    for (Tensor* tensor : some.sample_tensors()) {
      const bool is_field = tensor->shape().space() == batch.input.shape().space();
      *tensor = samples_of(*tensor, samples).with_partition(is_field ? partition : nullptr);
    }
    const std::shared_ptr<const BatchPart> part = part_of(batch, samples);
    some.place(part);
    NoiseScope::current().draws = draws;
    std::vector<Tensor> shares = work(some, part, pass == passes - 1);
    const LayerScope in_layer("loss");
    for (Tensor& share : shares) share = share_of(share.detached(), part).alias({});
    const Tensor numbers = shares.size() == 1 ? shares[0] : cat(shares);
    total = pass == 0 ? numbers : add(total, numbers);
  }
  return total;
}

Tensor TrainingStep::enqueue(Phase& phase, const io::Batch& batch) {
  FrozenWeights frozen;
  for (Optimizer* optimizer : optimizers_) {
    if (std::ranges::count(phase.optimizers, optimizer) == 0) frozen.add(optimizer->parameters());
  }
  for (Optimizer* optimizer : phase.optimizers) optimizer->on_step_begin(batch.global_samples, micro_batches_of(batch));
  const auto phase_number = &phase - phases_.data();
  Tensor numbers = in_passes(batch, [&](const io::Batch& some, const std::shared_ptr<const BatchPart>& part,
                                        bool last) {
    for (Optimizer* optimizer : phase.optimizers) optimizer->on_micro_batch(some.input.shape().n);
    std::optional<LayerScope> in_layer(std::in_place, "loss");
    Loss loss = phase.loss(model_, some);
    require_from_batch(loss.total, part);
    const Tensor total = share_of(loss.total, part);
    in_layer.reset();
    for (const auto& reducer : phase.reducers) reducer->hold(!last);
    backward(total);

    // The first phase's total is the step's loss. A later one shows only as terms.
    if (phase_number > 0 && loss.terms.empty()) loss.terms.push_back({fmt::format("loss_{}", phase_number + 1), total});
    std::vector<Tensor> shares(phase_number == 0 ? 1 : 0, total);
    for (const auto& [name, value] : loss.terms) {
      require(value.size() == 1, "The loss's term '{}' must be a single value, not the shape {}.", name, value.shape());
      shares.push_back(cast(value.detached(), total.dtype()));
      if (last) term_names_.push_back(name);
    }
    return shares;
  });
  for (const auto& reducer : phase.reducers) reducer->finish();
  const LayerScope in_layer("optimizer");
  for (Optimizer* optimizer : phase.optimizers) optimizer->step();
  return numbers;
}

Tensor TrainingStep::enqueue(const io::Batch& batch) {
  model_.set_training(true);
  term_names_.clear();
  std::vector<Tensor> numbers;
  numbers.reserve(phases_.size());
  for (Phase& phase : phases_) numbers.push_back(enqueue(phase, batch));
  return numbers.size() == 1 ? numbers[0] : cat(numbers);
}

Tensor TrainingStep::evaluate(const io::Batch& batch) {
  const NoGradient no_gradient;
  const NoiseScope same_noise_each_time(~model_.seed());
  model_.set_training(false);
  return Graph::borrow_memory(device_, [&] {
    return in_passes(batch, [&](const io::Batch& some, const auto& /*part*/, bool /*last*/) {
      return std::vector{phases_.front().loss(model_, some).total};
    });
  });
}

}  // namespace whorl::nn
