#include <whorl/core/dry_run.h>
#include <whorl/core/error.h>
#include <whorl/core/memory/pool.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/train/training_step.h>
#include <whorl/workflows/runs/gpu_batch.h>

#include <algorithm>
#include <bit>

namespace whorl::workflows {
namespace {

/// The CPU's default batch for cae fills two multiprocessors: each of their 2,048 threads takes 8 values twice.
constexpr Index multiprocessors_for_usual_batch = 2;

// A batch that holds much of the data makes each step slower, but hardly better.
constexpr Index fewest_steps_in_an_epoch = 8;
constexpr Index fewest_steps = 2000;

/// The share of a GPU's memory for a step. The rest is for data that stays on the GPU, for cuDNN, and for the blocks
/// that the pool keeps.
constexpr double share_of_memory = 0.25;

/// Returns the memory that a forward and backward pass takes for each sample, in float32. It is measured by a dry run
/// on the CPU, which computes and tunes nothing.
double bytes_per_sample(const TrainPlan& plan, const io::Dataset& all, const Shape& fields) {
  const auto model = nn::Network::create(plan.architecture(all));
  model->initialize(Device::cpu());
  model->set_training(true);
  Pool& pool = Pool::of(Device::cpu());
  pool.reset_peak();
  const std::size_t before = pool.usage().in_use;
  {
    const DryRun dry_run;
    io::Batch batch{.input = Tensor::empty(plan.task_spec.input_shape(fields)),
                    .target = Tensor::empty(plan.task_spec.target_shape(fields))};
    const auto [horizon, conditioning] = std::tie(plan.task_spec.horizon, plan.task_spec.conditioning);
    batch.named = {
        {io::Batch::inputs, Tensor::empty(fields.with_channels(horizon * std::ssize(conditioning.inputs)))},
        {io::Batch::parameters, Tensor::empty({.n = fields.n, .c = horizon * std::ssize(conditioning.parameters)})}};
    backward(nn::mse(nn::unroll(*model, batch), batch));
  }
  const std::size_t bytes = pool.usage().peak_in_use - before;
  pool.trim();
  return static_cast<double>(bytes) / static_cast<double>(fields.n);
}

/// Returns how many samples fit on one rank. Rounding down to a power of two keeps the result from depending much on
/// the scratch memory of the CPU's kernels.
Index samples_that_fit(const TrainPlan& plan, const io::Dataset& all, const Shape& fields) {
  const std::size_t memory = std::ranges::min(find_gpus().gpus, {}, &Gpu::memory_bytes).memory_bytes;
  try {
    const double samples = share_of_memory * static_cast<double>(memory) / bytes_per_sample(plan, all, fields);
    return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(samples)));
  } catch (const OutOfMemory&) {
    return 0;
  }
}

Index least_over(const dist::Group& group, Index mine) { return std::ranges::min(group.all_gather(std::vector{mine})); }

}  // namespace

Index batch_for_gpus(const TrainPlan& plan, const io::Dataset& all, const dist::Group& group, Index usual,
                     const std::function<Index(Index times)>& wanted) {
  const Index multiprocessors =
      least_over(group, std::ranges::min(find_gpus().gpus, {}, &Gpu::multiprocessors).multiprocessors);
  const Index examples = plan.epoch_size(all);
  Index batch = std::min(wanted(group.size() * multiprocessors / multiprocessors_for_usual_batch),
                         examples / fewest_steps_in_an_epoch);
  if (plan.length.epochs) batch = std::min(batch, examples * *plan.length.epochs / fewest_steps);
  const Index shards = nn::Sharing(group, plan.step.step_options().split_domain).shard.count;
  batch -= batch % shards;
  if (batch <= usual) return usual;

  const Shape fields = Shape::of(divide_up(usual, shards), plan.crop_extent().value_or(all.smallest_extent()),
                                 std::ssize(all.channels()));
  const Index fitting = least_over(group, group.agree_on([&] { return samples_that_fit(plan, all, fields); }));
  return std::max(usual, std::min(batch, fitting * shards));
}

void require_room_for_a_sample(const TrainPlan& plan, const io::Dataset& all) {
  const nn::StepOptions step = plan.step.step_options();
  const Shape one = Shape::of(1, plan.crop_extent().value_or(all.smallest_extent()), std::ssize(all.channels()));
  constexpr Index few_values = Index{1} << 24;
  if (one.size() > few_values && !plan.has_gpu() && step.split_domain == 1 && !step.recompute)
    bytes_per_sample(plan, all, one);
}

}  // namespace whorl::workflows
