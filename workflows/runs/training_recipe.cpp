#include <whorl/core/check.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/infer/rollout_loss.h>
#include <whorl/nn/losses/flow_loss.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/runs/optimizers.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/runs/training_files.h>
#include <whorl/workflows/runs/training_recipe.h>

namespace whorl::workflows {
namespace {

/// Returns a crop that is a stride or two smaller than the field, so that a shift can put the model's patches anywhere.
Extent shifting_box(const Extent& field, const Extent& stride, const io::AxisSet& periodic) {
  return each_axis([&](int axis) {
    if (periodic[axis] || stride[axis] == 1 || field[axis] < 3 * stride[axis]) return field[axis];
    return field[axis] - (field[axis] >= 8 * stride[axis] ? 2 : 1) * stride[axis];
  });
}

/// Returns a glob for the weights of the layer that turns a surrogate's features into its correction, or "".
std::string correcting_layer(const TrainPlan& plan, const nn::Architecture& architecture) {
  if (!plan.task_spec.steps_in_time() && !plan.task_spec.filters_input()) return "";
  const Words& layers = (architecture.parts.empty() ? architecture : architecture.parts.back()).layers;
  if (layers.empty()) return plan.model_kind().is_built_in ? "*layers.head.*" : "";
  const auto is_conv = [](const std::string& layer) { return layer.starts_with("conv"); };
  return is_conv(layers.back()) && std::ranges::count_if(layers, is_conv) > 1
             ? fmt::format("*layers.{}.*", layers.size() - 1)
             : "";
}

/// Makes the examples a few long rollouts, which cost about as much as ten steps of training.
void validate_on_rollouts(const io::Dataset& validation, io::LoaderOptions& options) {
  constexpr Index most_leads = 32;
  constexpr Index most_values = Index{1} << 25;  // of a batch's target
  io::TaskSpec& task = options.task;
  const Index frames = (io::detail::Timeline(validation, 1).longest() - 1) / task.stride + 1 - task.history;
  const Index values = volume(options.crop.value_or(validation.smallest_extent())) * std::ssize(validation.channels());
  // Half of the frames are left for other starts.
  task.horizon = std::clamp<Index>(std::min(divide_up(frames, 2), most_values / values / options.batch), 1, most_leads);
  const Index wanted = std::max<Index>(options.batch * most_leads / task.horizon, 4);
  options.epoch_size = options.crop ? wanted : std::min(wanted, task.examples_in(validation));
}

}  // namespace

Split split_data(const TrainPlan& plan, const io::Dataset& all, const dist::Group& group) {
  const Index kept = plan.training_samples(all);
  Split split{.training = all.subset({.count = kept})};
  if (kept < all.size()) split.validation = all.subset({.first = kept, .count = all.size() - kept});
  if (plan.samples.val_data.empty()) return split;

  io::Selection selection = plan.online.enabled ? plan.file_reading() : all.selection();
  selection.paths = plan.samples.val_data;
  const io::Dataset other = open(selection, group);
  require(other.channels().size() == all.channels().size(), "{} gives {}, but {} gives {}.", "val-data"_option,
          describe(other), "data"_option, describe(all));
  const auto own_axes = [](const io::Dataset& data) { return data.blocks().front().fields.front().array.axes; };
  if (own_axes(other) != own_axes(all)) require_own_axes(other);
  require_order(all.space_letters(), other);
  split.validation = group.agree_on([&] { return without_trained_ends(other, split.training); });
  return split;
}

io::LoaderOptions training_loader(const TrainPlan& plan, const nn::TrainedModel& model, const io::Dataset& data,
                                  const dist::Group& group) {
  const nn::Sharing sharing(group, plan.step.step_options().split_domain);
  io::LoaderOptions options{
      .batch = plan.batch.size.value_or(1),
      .crop = plan.crop_extent(),
      .shuffle = !plan.batch.no_shuffle,
      .seed = static_cast<std::uint64_t>(plan.batch.seed),
      .shard = sharing.shard,
      .part = sharing.part,
      .normalization = model.normalization,
      .task = plan.pairing(),
      .augmentation = model.geometry,
      .sum_over_ranks = [group](Index mine) { return static_cast<Index>(group.sum(static_cast<double>(mine))); }};
  if (plan.samples.keep_on_gpu) options.resident_bytes = static_cast<std::size_t>(*plan.samples.keep_on_gpu * 0x1p30);
  if (plan.batch.crops_per_sample) options.epoch_size = options.task.examples_in(data) * *plan.batch.crops_per_sample;
  if (!plan.augments("shift") && !plan.augments("roll")) options.augmentation.periodic = {};
  if (!plan.augments("reflect")) options.augmentation.symmetric = {};
  if (plan.augments("shift") && !options.crop)
    options.crop = shifting_box(data.common_extent(), model.network->architecture().stride, model.geometry.periodic);
  if (plan.has_flow_terms()) options.metric = plan.wrapping_axes(data);
  return options;
}

io::LoaderOptions validation_loader(const TrainPlan& plan, const io::Dataset& validation, io::LoaderOptions training) {
  training.crop = plan.crop_extent();
  training.shuffle = false;
  training.augmentation = {};
  training.epoch_size.reset();
  training.resident_bytes = 0;
  if (plan.task_spec.steps_in_time()) {
    validate_on_rollouts(validation, training);
    return training;
  }
  if (training.task.examples_in(validation) == 0) training.task = plan.task_spec;  // frames without one before them
  if (training.crop) {
    constexpr Index ample_values = Index{1} << 23;
    const Index cells = volume(*training.crop);
    const Index affordable = std::max<Index>(ample_values / (cells * std::ssize(validation.channels())), 16);
    const Index examples = training.task.examples_in(validation);
    const Index of_each =
        std::clamp<Index>(affordable / examples, 1, std::max<Index>(volume(validation.smallest_extent()) / cells, 1));
    training.epoch_size = std::min(examples * of_each, affordable);
  }
  return training;
}

std::string describe_augmentation(const TrainPlan& plan, const io::Dataset& data) {
  const io::Geometry geometry = plan.geometry(data);
  std::string text = to_string(plan.batch.augment);
  for (int axis = 0; axis < 3 && plan.augments("reflect"); ++axis) {
    if (!geometry.symmetric[axis]) continue;
    const io::AxisSet mirror = each_axis([&](int other) { return other == axis; });
    Words flipped;
    for (Index c = 0; c < std::ssize(data.channels()); ++c) {
      if (geometry.flips(c, mirror)) flipped.push_back(data.channels()[c]);
    }
    text += fmt::format("; a mirror in {} changes the sign of {}", letters_of(mirror, data),
                        flipped.empty() ? "no channel" : to_string(flipped));
  }
  return text;
}

nn::LossFunction make_loss(const TrainPlan& plan, const nn::TrainedModel& model, const io::Dataset& data,
                           Device device) {
  nn::FlowLossOptions options{.gradient_weight = plan.optimizer.gradient_weight,
                              .divergence_weight = plan.optimizer.divergence_weight,
                              .geometry = model.geometry,
                              .normalization = model.normalization};
  options.geometry.periodic = plan.wrapping_axes(data);
  if (plan.optimizer.loss == "huber")
    options.penalty = [](const Tensor& x, const io::Batch& batch) { return nn::huber(x, batch); };
  if (plan.has_flow_terms()) options.penalty = nn::FlowLoss(data, device, options);
  return task_of(model).loss(plan, options.penalty);
}

std::unique_ptr<nn::Optimizer> make_optimizer(const TrainPlan& plan, const nn::Architecture& architecture,
                                              const nn::Parameters& parameters) {
  const auto narrow = [](std::optional<double> value) { return static_cast<float>(value.value_or(0)); };
  Hyperparameters values{.lr = narrow(plan.peak_rate()),
                         .momentum = narrow(plan.optimizer.momentum),
                         .weight_decay = narrow(plan.optimizer.weight_decay),
                         .clip = narrow(plan.optimizer.clip),
                         .beta2 = plan.has_own_recipe() ? 0.99 : 0.999};
  // Decay would shrink the modes that are seldom used, and so raise the least error that the model can reach.
  if (plan.rate_design && values.weight_decay > 0) values.groups = {{.names = "*.linear.*", .weight_decay = 0}};
  // A correction is small. At the full rate, the noise of its last layer would make the layers before it shut down.
  const std::string last = correcting_layer(plan, architecture);
  if (!last.empty() && plan.optimizer.name == "muon" && values.lr > 0)
    values.groups = {{.names = last, .lr = values.lr / 10}};
  return optimizer_named(plan.optimizer.name).make(parameters, values);
}

nn::FitOptions fit_options(const TrainPlan& plan) {
  nn::FitOptions options{.steps = plan.length.steps.value_or(0),
                         .epochs = plan.length.epochs,
                         .time_budget = plan.length.time_budget,
                         .pause_at = plan.records.pause_at.value_or(1),
                         .schedule = {.warmup = plan.optimizer.warmup.value_or(0)},
                         .step = plan.step.step_options(),
                         .folder = plan.records.out,
                         .restart = plan.records.overwrite,
                         .log_every = plan.records.log_every.value_or(1),
                         .checkpoint_every = plan.records.checkpoint_every,
                         .profile_steps = plan.records.profile ? 20 : 0};
  if (plan.optimizer.schedule == "cosine") options.schedule.decay = nn::Schedule::Decay::cosine;
  if (plan.optimizer.schedule == "exponential") options.schedule.decay = nn::Schedule::Decay::exponential;
  if (const double from = plan.task.unroll_from.value_or(0); from > 0) {
    options.curriculum = [from, horizon = plan.task_spec.horizon](io::Batch batch, double fraction) {
      return nn::with_leads(std::move(batch), fraction < from ? 1 : horizon, horizon);
    };
  }
  options.is_workflow = true;
  // The built-in models read nothing on the host, not even a batch's count of values.
  options.step.count_on_device = plan.model_kind().is_built_in;
  options.step.check_replays = !plan.model_kind().is_built_in;
  options.step.global_statistics = plan.model.norm_stats == "global";
  return options;
}

}  // namespace whorl::workflows
