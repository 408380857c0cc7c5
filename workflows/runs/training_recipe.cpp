#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/losses/flow_loss.h>
#include <whorl/nn/optim/adam.h>
#include <whorl/nn/optim/lamb.h>
#include <whorl/nn/optim/sgd.h>
#include <whorl/nn/optim/variance_sgd.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/support/output.h>

namespace whorl::workflows {
namespace {

/// A few wild values can make up nearly all of a variance, and the flow itself would then be scaled to nothing.
std::vector<io::Moments> without_outliers(std::vector<io::Moments> moments, const io::Dataset& data, Index samples,
                                          const dist::Group& group) {
  constexpr double farthest = 30;  // standard deviations, beyond which at most 0.1% of any values lie
  constexpr int most_passes = 5;
  for (int pass = 0; pass < most_passes; ++pass) {
    io::Survey survey{.most_samples = samples};
    bool has_outliers = false;
    for (const io::Moments& channel : moments) {
      const double reach = farthest * channel.std();
      survey.within.emplace_back(std::max(channel.mean - reach, channel.min),
                                 std::min(channel.mean + reach, channel.max));
      has_outliers |= survey.within.back() != std::pair(channel.min, channel.max);
    }
    if (!has_outliers) break;
    const std::vector<io::Moments> others = measure_together(data, group, survey);
    bool has_changed = false;
    for (std::size_t c = 0; c < moments.size(); ++c) {
      // More than a few are a feature of the flow, such as a source in still surroundings.
      const bool are_few = moments[c].count - others[c].count <= std::max(16.0, 2e-4 * moments[c].count);
      if (!are_few || others[c].std() == 0 || others[c].std() > moments[c].std() / 2) continue;
      say(group, fmt::format("Warning: outliers make up most of the variance of {}. Its scale is that of the values "
                             "from {:.4g} to {:.4g}.",
                             data.channels()[c], others[c].min, others[c].max));
      moments[c] = others[c];
      has_changed = true;
    }
    if (!has_changed) break;
  }
  return moments;
}

/// A stride or two smaller than the field, so that a shift can put the model's patches anywhere.
Extent shifting_box(const Extent& field, const Extent& stride, const io::AxisSet& periodic) {
  return each_axis([&](int axis) {
    if (periodic[axis] || stride[axis] == 1 || field[axis] < 3 * stride[axis]) return field[axis];
    return field[axis] - (field[axis] >= 8 * stride[axis] ? 2 : 1) * stride[axis];
  });
}

}  // namespace

Split split_data(const TrainSettings& settings, const io::Dataset& all, const dist::Group& group) {
  const Index kept = settings.training_samples(all);
  Split split{.training = all.subset({.count = kept})};
  if (kept < all.size()) split.validation = all.subset({.first = kept, .count = all.size() - kept});
  if (settings.val_data.empty()) return split;

  io::Selection selection = settings.online.enabled ? settings.file_reading() : all.selection();
  selection.paths = settings.val_data;
  const io::Dataset other = open(selection, group);
  require(other.channels().size() == all.channels().size(), "--val-data gives {}, but --data gives {}.",
          describe(other), describe(all));
  const auto own_axes = [](const io::Dataset& data) { return data.blocks().front().fields.front().array.axes; };
  if (own_axes(other) != own_axes(all)) require_own_axes(other);
  require_order(all.space_letters(), other);
  split.validation = other;
  return split;
}

Index measured_samples(const TrainSettings& settings, const io::Dataset& data) {
  return std::min(data.size(), settings.stats_samples.value_or(io::samples_worth_measuring(data)));
}

io::Normalization measure_normalization(const TrainSettings& settings, const Split& data, const dist::Group& group) {
  const auto measure = [&](const io::Dataset& samples) {
    return measure_together(samples, group, {.most_samples = measured_samples(settings, samples)});
  };
  const std::vector<io::Moments> moments = measure(data.training);
  if (data.validation) measure(*data.validation);
  for (std::size_t c = 0; c < moments.size(); ++c) {
    require(moments[c].count > 0, "All of {} is masked in the samples that were measured. Leave it out of --fields.",
            data.training.channels()[c]);
  }
  if (settings.normalize == "none") return {};
  if (settings.normalize == "minmax") return io::Normalization::minmax(moments);
  const Index samples = measured_samples(settings, data.training);
  io::Normalization normalization =
      io::Normalization::standard(without_outliers(moments, data.training, samples, group));
  if (settings.normalize == "standard") return normalization;
  group.on_root([&] {
    normalization = io::with_profile(normalization, data.training,
                                     io::declared_axes("--periodic", settings.periodic, data.training), samples);
  });
  return nn::normalization_from_text(group.broadcast(nn::to_text(normalization)));
}

io::LoaderOptions training_loader(const TrainSettings& settings, const nn::TrainedModel& model, const io::Dataset& data,
                                  const dist::Group& group) {
  const nn::Sharing sharing(group, settings.step.step_options().split_domain);
  io::LoaderOptions options{
      .batch = settings.batch.value_or(1),
      .crop = settings.crop_extent(),
      .shuffle = !settings.no_shuffle,
      .seed = static_cast<std::uint64_t>(settings.seed),
      .shard = sharing.shard,
      .part = sharing.part,
      .normalization = model.normalization,
      .task = settings.task,
      .augmentation = model.geometry,
      .sum_over_ranks = [group](Index mine) { return static_cast<Index>(group.sum(static_cast<double>(mine))); }};
  if (settings.keep_on_gpu) options.resident_bytes = static_cast<std::size_t>(*settings.keep_on_gpu * 0x1p30);
  if (settings.model == "cae" && (settings.normalize == "standard" || settings.normalize == "profile"))
    options.farthest = 50;
  if (!settings.augments("shift") && !settings.augments("roll")) options.augmentation.periodic = {};
  if (!settings.augments("reflect")) options.augmentation.symmetric = {};
  if (settings.augments("shift") && !options.crop)
    options.crop = shifting_box(data.common_extent(), model.network->architecture().stride, model.geometry.periodic);
  if (settings.has_flow_terms()) options.metric = settings.wrapping_axes(data);
  return options;
}

io::LoaderOptions validation_loader(const TrainSettings& settings, io::LoaderOptions training) {
  training.crop = settings.crop_extent();
  training.shuffle = false;
  training.augmentation = {};
  training.farthest.reset();  // or data in other units would seem to be restored well
  training.resident_bytes = 0;
  return training;
}

std::string describe_augmentation(const TrainSettings& settings, const io::Dataset& data) {
  const io::Geometry geometry = settings.geometry(data);
  std::string text = to_string(settings.augment);
  for (int axis = 0; axis < 3 && settings.augments("reflect"); ++axis) {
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

nn::LossFunction make_loss(const TrainSettings& settings, const nn::TrainedModel& model, const io::Dataset& data,
                           Device device) {
  nn::FlowLossOptions options{.gradient_weight = settings.gradient_weight,
                              .divergence_weight = settings.divergence_weight,
                              .geometry = model.geometry,
                              .normalization = model.normalization};
  options.geometry.periodic = settings.wrapping_axes(data);
  if (settings.loss == "huber")
    options.penalty = [](const Tensor& x, const io::Batch& batch) { return nn::huber(x, batch); };
  if (settings.has_flow_terms()) options.penalty = nn::FlowLoss(data, device, options);
  return [penalty = options.penalty](nn::Module& network, const io::Batch& batch) {
    return penalty(nn::unroll(network, batch), batch);
  };
}

std::unique_ptr<nn::Optimizer> make_optimizer(const TrainSettings& settings, const nn::Parameters& parameters) {
  const auto narrow = [](std::optional<double> value) { return static_cast<float>(value.value_or(0)); };
  const float lr = narrow(settings.peak_rate());
  const float decay = narrow(settings.weight_decay);
  const float clip = narrow(settings.clip);
  const nn::SgdOptions sgd{.lr = lr, .momentum = narrow(settings.momentum), .weight_decay = decay, .clip = clip};
  if (settings.optimizer == "sgd") return std::make_unique<nn::Sgd>(parameters, sgd);
  if (settings.optimizer == "variance-sgd") return std::make_unique<nn::VarianceSgd>(parameters, sgd);
  if (settings.optimizer == "lamb") {
    return std::make_unique<nn::Lamb>(parameters, nn::LambOptions{.lr = lr, .weight_decay = decay, .clip = clip});
  }
  return std::make_unique<nn::Adam>(parameters, nn::AdamOptions{.lr = lr,
                                                                .beta2 = settings.has_own_recipe() ? 0.99 : 0.999,
                                                                .weight_decay = decay,
                                                                .decoupled = settings.optimizer == "adamw",
                                                                .clip = clip});
}

nn::FitOptions fit_options(const TrainSettings& settings) {
  nn::FitOptions options{.steps = settings.steps.value_or(0),
                         .epochs = settings.epochs,
                         .time_budget = settings.time_budget,
                         .pause_at = settings.pause_at.value_or(1),
                         .schedule = {.warmup = settings.warmup.value_or(0)},
                         .step = settings.step.step_options(),
                         .folder = settings.out,
                         .restart = settings.overwrite,
                         .log_every = settings.log_every.value_or(1),
                         .checkpoint_every = settings.checkpoint_every,
                         .profile_steps = settings.profile ? 20 : 0};
  if (settings.schedule == "cosine") options.schedule.decay = nn::Schedule::Decay::cosine;
  if (settings.schedule == "exponential") options.schedule.decay = nn::Schedule::Decay::exponential;
  options.step.count_on_device = true;  // which all of `make_loss`'s losses allow
  options.step.global_statistics = settings.norm_stats == "global";
  return options;
}

}  // namespace whorl::workflows
