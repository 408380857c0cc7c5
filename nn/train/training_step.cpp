#include <whorl/core/check.h>
#include <whorl/core/graph.h>
#include <whorl/core/profile.h>
#include <whorl/dist/parallel/partition.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/train/training_step.h>

#include <utility>

namespace whorl::nn {
namespace {

Device device_of(const Optimizer& optimizer) { return optimizer.parameters().values().device(); }

Tensor samples_of(const Tensor& all, Range samples) {
  if (!all.defined() || samples.count == all.shape().n) return all;
  Tensor some = all.alias(all.shape().with_samples(samples.count), all.shape().offset(samples.first, 0, 0, 0));
  if (!all.device().is_cuda()) return some;
  Tensor aligned = some.sibling(some.shape());  // as the kernels that were tuned for it expect
  copy(aligned, some, all.device().stream());
  return aligned;
}

}  // namespace

Sharing::Sharing(const dist::Group& group, int split_domain) {
  require(split_domain > 0 && group.size() % split_domain == 0,
          "{} {} needs a multiple of {} ranks, and this job has {}.", "split-domain"_option, split_domain, split_domain,
          group.size());
  shard = {.index = group.rank() / split_domain, .count = group.size() / split_domain};
  part = {.index = group.rank() % split_domain, .count = split_domain};
}

TrainingStep::TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options)
    : model_(model),
      optimizer_(optimizer),
      options_(std::move(options)),
      sharing_(group, options_.split_domain),
      reducer_(optimizer.parameters().gradients(), group,
               {.sum = options_.reduce,
                .scatter = options_.shard_optimizer,
                .before_sum = [&optimizer](const Tensor& bucket) { optimizer.on_bucket_ready(bucket); }}),
      captured_(
          device_of(optimizer), group, [this](const io::Batch& batch) { return enqueue(batch); }, options_.capture) {
  require(options_.micro_batch >= 0, "{} cannot be negative.", "micro-batch"_option);
  const Device device = device_of(optimizer);
  // This comes first, since the optimiser holds an earlier step's communicator and its memory until it gets a new one.
  if (options_.shard_optimizer) optimizer.shard(dist::Communicator::create(group, device));
  if (options_.global_statistics) statistics_ = dist::Communicator::create(group, device, {options_.reduce.algorithm});
  if (sharing_.part.count > 1) halos_ = dist::Communicator::create(group.split(sharing_.shard.index), device);
  optimizer.on_attach(group);
  if (device.is_cuda() && (options_.count_on_device || options_.loss.target<detail::DefaultLoss>() != nullptr))
    count_ = Tensor::empty({}, device);
  model.share_statistics(statistics_);
  model.set_recomputing(options_.recompute);
}

TrainingStep::~TrainingStep() {
  optimizer_.on_detach();
  model_.share_statistics(nullptr);
  model_.set_recomputing(false);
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

Tensor TrainingStep::in_passes(const io::Batch& batch,
                               const std::function<Tensor(const io::Batch&, bool)>& work) const {
  const int passes = passes_for(batch);
  const auto partition = partition_of(batch);
  Tensor total;
  for (int pass = 0; pass < passes; ++pass) {
    const Range samples = Shard{.index = pass, .count = passes}.part_of(batch.input.shape().n);
    io::Batch some = batch;
    for (Tensor* tensor : {&some.input, &some.target, &some.mask, &some.metric})
      *tensor = samples_of(*tensor, samples).with_partition(partition);
    const Tensor loss = work(some, pass == passes - 1).detached().with_partition(nullptr);
    const LayerScope in_layer("loss");
    total = pass == 0 ? loss : add(total, loss);
  }
  return total;
}

Tensor TrainingStep::enqueue(const io::Batch& batch) {
  model_.set_training(true);
  optimizer_.on_step_begin(batch.global_samples, micro_batches_of(batch));
  Tensor total = in_passes(batch, [&](const io::Batch& some, bool last) {
    optimizer_.on_micro_batch(some.input.shape().n);
    std::optional<LayerScope> in_layer(std::in_place, "loss");
    Tensor loss = options_.loss(model_, some);
    in_layer.reset();
    reducer_.hold(!last);
    backward(loss);
    return loss;
  });
  reducer_.finish();
  const LayerScope in_layer("optimizer");
  optimizer_.step();
  return total;
}

Tensor TrainingStep::evaluate(const io::Batch& batch) {
  const NoGradient no_gradient;
  model_.set_training(false);
  return Graph::borrow_memory(device_of(optimizer_), [&] {
    return in_passes(batch, [&](const io::Batch& some, bool /*last*/) { return options_.loss(model_, some); });
  });
}

}  // namespace whorl::nn
