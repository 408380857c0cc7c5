#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/training_recipe.h>
#include <whorl/core/check.h>
#include <whorl/io/block.h>

namespace whorl::app {

Split split_data(const TrainSettings& settings, const io::Dataset& all, const dist::Group& group) {
  const Index kept = settings.training_samples(all);
  Split split{.training = all.subset({.count = kept})};
  if (kept < all.size()) split.validation = all.subset({.first = kept, .count = all.size() - kept});
  if (settings.val_data.empty()) return split;

  io::Selection selection = all.selection();
  selection.paths = settings.val_data;
  const io::Dataset other = open(selection, group);
  require(other.channels().size() == all.channels().size(), "--val-data gives {}, but --data gives {}.",
          describe(other), describe(all));
  const auto own_axes = [](const io::Dataset& data) { return data.blocks().front().fields.front().array.axes; };
  if (own_axes(other) != own_axes(all)) require_own_axes(other);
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
  if (settings.normalize == "standard") return io::Normalization::standard(moments);
  if (settings.normalize == "minmax") return io::Normalization::minmax(moments);
  return {};
}

io::LoaderOptions loader_options(const TrainSettings& settings, const io::Normalization& normalization,
                                 const dist::Group& group) {
  const nn::Sharing sharing(group, settings.step.options().split_domain);
  io::LoaderOptions options{
      .batch = settings.batch.value_or(1),
      .crop = settings.crop_extent(),
      .shuffle = !settings.no_shuffle,
      .seed = static_cast<std::uint64_t>(settings.seed),
      .shard = sharing.shard,
      .part = sharing.part,
      .normalization = normalization,
      .sum_over_ranks = [group](Index mine) { return static_cast<Index>(group.sum(static_cast<double>(mine))); },
      .input_type = field_type(settings.machine.chosen_precision())};
  if (settings.keep_on_gpu) options.resident_bytes = static_cast<std::size_t>(*settings.keep_on_gpu * 0x1p30);
  return options;
}

Extent shifting_box(const Extent& field, const Extent& stride) {
  return each_axis(
      [&](int axis) { return field[axis] - (stride[axis] > 1 && field[axis] >= 3 * stride[axis] ? stride[axis] : 0); });
}

std::unique_ptr<nn::Optimizer> make_optimizer(const TrainSettings& settings, const nn::Parameters& parameters) {
  const auto narrow = [](std::optional<double> value) { return static_cast<float>(value.value_or(0)); };
  const float lr = narrow(settings.peak_rate());
  const float decay = narrow(settings.weight_decay);
  const float clip = narrow(settings.clip);
  if (settings.optimizer == "sgd") {
    return std::make_unique<nn::Sgd>(
        parameters,
        nn::SgdOptions{.lr = lr, .momentum = narrow(settings.momentum), .weight_decay = decay, .clip = clip});
  }
  if (settings.optimizer == "lamb") {
    return std::make_unique<nn::Lamb>(parameters, nn::LambOptions{.lr = lr, .weight_decay = decay, .clip = clip});
  }
  return std::make_unique<nn::Adam>(
      parameters,
      nn::AdamOptions{.lr = lr, .weight_decay = decay, .decoupled = settings.optimizer == "adamw", .clip = clip});
}

nn::FitOptions fit_options(const TrainSettings& settings) {
  nn::FitOptions options{.steps = settings.steps.value_or(0),
                         .epochs = settings.epochs,
                         .time_budget = settings.time_budget,
                         .schedule = {.warmup = settings.warmup.value_or(0)},
                         .step = settings.step.options(),
                         .folder = settings.out,
                         .restart = settings.overwrite,
                         .log_every = settings.log_every.value_or(1),
                         .checkpoint_every = settings.checkpoint_every,
                         .profile_steps = settings.profile ? 20 : 0};
  if (settings.schedule == "cosine") options.schedule.decay = nn::Schedule::Decay::cosine;
  if (settings.schedule == "exponential") options.schedule.decay = nn::Schedule::Decay::exponential;
  options.step.global_statistics = settings.norm_stats == "global";
  if (settings.loss == "huber") {
    options.step.loss = [](nn::Module& model, const io::Batch& batch) { return nn::huber(model(batch.input), batch); };
  }
  return options;
}

}  // namespace whorl::app
