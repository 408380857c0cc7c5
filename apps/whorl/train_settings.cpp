#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/train_settings.h>
#include <whorl/core/check.h>
#include <whorl/io/block.h>
#include <whorl/nn/autoencoder.h>

#include <algorithm>
#include <cmath>

namespace whorl::app {
namespace {

constexpr Limits<Index> count{1, 1'000'000'000};
constexpr Limits<Index> count_or_none{0, 1'000'000'000};
constexpr Limits<double> factor{0, 1e6};

/// A default batch holds about this many values.
constexpr Index values_per_batch = Index{1} << 17;

template <class T>
void default_to(std::optional<T>& setting, std::type_identity_t<T> value) {
  if (!setting) setting = value;
}

void default_to(std::string& setting, const char* value) {
  if (setting.empty()) setting = value;
}

/// The sample nearest to `wanted` with which a new file or folder starts.
Index nearest_boundary(const io::Dataset& all, Index wanted, const std::string& unit) {
  const auto unit_of = [&](Index sample) {
    const std::filesystem::path file = all.file_of(sample);
    return unit == "file" ? file : file.parent_path();
  };
  Index best = 0;
  for (const io::detail::Block& block : all.blocks().subspan(1)) {
    const Index first = block.samples.first;
    if (unit_of(first) != unit_of(first - 1) && (best == 0 || std::abs(first - wanted) < std::abs(best - wanted)))
      best = first;
  }
  require(best > 0, "--validation-by {0} needs data in more than one {0}.", unit);
  return best;
}

void resolve_data(TrainSettings& s, const io::Dataset& all) {
  s.data = all.selection();
  default_to(s.normalize, s.model == "ai4hpc-3d" ? "minmax" : "standard");
  if (s.val_data.empty()) default_to(s.validation, all.size() >= 10 ? 0.1 : 0);
  require(s.training_samples(all) > 0, "--validation {} leaves none of {} to train on.", s.validation.value_or(0),
          count_of(all.size(), "sample"));
  crop_for(all, s.crop);
}

/// Patches that always fall on the same cells let a model learn a small data set by heart. Given enough data they are a
/// gain, since it then learns what is usual at each place.
bool could_be_learned_by_heart(const TrainSettings& s, const io::Dataset& all) {
  const nn::Architecture architecture = s.architecture(all);
  Index weights = 0;
  const auto model = nn::Autoencoder::create(architecture);
  for (const auto& [name, variable] : model->variables()) weights += variable->shape.size();
  return architecture.latent_shape(Shape::of(s.training_samples(all), all.smallest_extent(), 1)).size() < 4 * weights;
}

void resolve_augmentation(TrainSettings& s, const io::Dataset& all) {
  const io::Geometry geometry = s.geometry(all);
  const bool has_periods = geometry.periodic != io::AxisSet{};
  if (s.augment.empty()) {
    if (s.model == "cae" && s.crop.empty() && !s.latent_size && could_be_learned_by_heart(s, all))
      s.augment.emplace_back("shift");
    if (has_periods && s.augment.empty()) s.augment.emplace_back("roll");
    if (!s.symmetric.empty()) s.augment.emplace_back("reflect");
    if (s.augment.empty()) s.augment = {"none"};
  }
  for (const std::string& how : s.augment) {
    require(how == "shift" || how == "roll" || how == "reflect" || s.augment == Words{"none"},
            "--augment must be none, or some of shift, roll and reflect, not '{}'.", to_string(s.augment));
  }
  require(!s.augments("roll") || has_periods, "--augment roll needs a --periodic axis that the samples span.");
  if (!s.augments("reflect")) return;
  require(!s.symmetric.empty(), "--augment reflect needs the axes along which the flow is --symmetric.");
  const Words directions = io::directions_of(all.channels(), s.data.vectors);
  const bool is_understood = directions.size() == 1 || std::ranges::count(directions, "") < std::ssize(directions);
  for (std::size_t c = 0; c < directions.size() && s.data.vectors.empty(); ++c) {
    const std::string& name = all.channels()[c];
    const bool may_point = name.ends_with(']') || (name.find_last_of("xyzXYZ123") == name.size() - 1 &&
                                                   !name.ends_with("ity") && !name.ends_with("gy"));
    require(!directions[c].empty() || (!may_point && is_understood),
            "--symmetric must know whether a mirror changes the sign of {}. Name all channels that point along an axis "
            "with --vector, as in u:x,v:y,w:z, or give --vector none.",
            name);
  }
}

void resolve_batch(TrainSettings& s, const io::Dataset& all, int ranks) {
  if (s.batch_per_rank) s.batch = *s.batch_per_rank * ranks;
  s.batch_per_rank.reset();
  const Extent smallest = all.smallest_extent();
  const Extent crop = s.crop_extent().value_or(smallest);
  const Index cells = volume(each_axis([&](int axis) { return std::min(crop[axis], smallest[axis]); }));
  const Index values = s.model == "cae" ? values_per_batch / 2 : values_per_batch;  // it gains more from many steps
  const Index usual = std::clamp<Index>(values / (cells * std::ssize(all.channels())), 1, 64);
  default_to(s.batch, std::min(std::max<Index>(usual, ranks), s.training_samples(all)));
}

void resolve_length(TrainSettings& s, Index samples) {
  const Index per_epoch = divide_up(samples, s.batch.value_or(1));
  if (!s.steps && !s.epochs && !s.time_budget) s.epochs = std::max<Index>(10, divide_up(2000, per_epoch));
  const Index steps = s.epochs ? *s.epochs * per_epoch : s.steps.value_or(0);
  if (s.base_batch && s.batch > s.base_batch)
    default_to(s.warmup, s.time_budget ? 100 : std::min<Index>(steps / 5, 1000));
  default_to(s.warmup, s.time_budget ? 20 : std::min<Index>(steps / 20, 100));
  default_to(s.log_every, !s.time_budget && steps <= 100 ? 1 : 10);
}

void resolve_optimizer(TrainSettings& s) {
  const bool sgd = s.optimizer == "sgd";
  require(sgd || s.momentum.value_or(0) == 0, "--momentum is for --optimizer sgd, not {}.", s.optimizer);
  if (sgd) default_to(s.momentum, 0.9);
  const double adam_rate = s.model == "aeflow" ? 2e-4 : 2e-3;
  default_to(s.lr, sgd || s.optimizer == "lamb" ? 0.01 : adam_rate);
  default_to(s.weight_decay, s.optimizer == "adamw" ? 0.01 : 0);
  default_to(s.clip, s.model == "cae" && !sgd ? 0.05 : 1);
  default_to(s.loss, s.model == "cae" ? "huber" : "mse");
}

}  // namespace

std::vector<FlagGroup> TrainSettings::recorded() {
  FlagGroup reading = data_flags(data);
  reading.flags.insert(reading.flags.end(),
                       {choice("normalize", normalize, {"standard", "minmax", "profile", "none"},
                               "profile also removes the mean flow along the axes that are not periodic. Default: "
                               "standard, or minmax for ai4hpc-3d"),
                        stats_samples_flag(stats_samples),
                        number("validation", "FRACTION", validation, Limits<double>{0, 1},
                               "Hold out the last samples. Default: 0.1, if there are 10"),
                        choice("validation-by", validation_by, {"sample", "file", "folder"},
                               "Hold out whole files or folders, as near to that fraction as may be"),
                        paths("val-data", val_data, "Validate on these files instead"), periodic_flag(periodic),
                        text("symmetric", "z", symmetric,
                             "The space axes along which a mirror image of the flow is as likely as itself")});
  FlagGroup computing = machine.flags();
  computing.flags.push_back(number("keep-on-gpu", "GIB", keep_on_gpu, factor,
                                   "Data up to this size stays there once read. Default: an eighth of its memory"));

  return {
      reading,
      {"Model",
       {choice("model", model, nn::autoencoder_names(), "The autoencoder"),
        number("ratio", "R", ratio, Limits<double>{1, 1e6},
               "Field values for each latent value, at least; for cae. Default: 16"),
        number("latent-size", "K", latent_size, Limits<Index>{1, 1 << 20},
               "Instead: a dense bottleneck of K values for a whole sample, as for a reduced-order model"),
        path("init", "FILE", init, "Start from these safetensors weights"),
        choice("norm-stats", norm_stats, {"global", "local"},
               "Batch norm measures all ranks' samples, or each rank's")}},
      {"Length",
       {number("steps", "N", steps, count_or_none, "The run's total"),
        number("epochs", "N", epochs, count_or_none,
               "The same, in passes over the data. Default: 10, or enough for 2000 steps"),
        number("time-budget", "SECONDS", time_budget, Limits<double>{1e-3, 1e9},
               "The same, in time; such a run cannot be repeated exactly")}},
      {"Batch",
       {number("batch", "N", batch, count, "Samples in a step, over all ranks. Default: by their size"),
        number("batch-per-rank", "N", batch_per_rank, count, "The same, for each rank"),
        sizes("crop", "64,64,64", crop, "Train on boxes of this size, placed at random"),
        toggle("no-shuffle", no_shuffle, "Take the samples in their stored order"),
        names("augment", "none|shift,roll,reflect", augment,
              "Move samples against the model's patches, move them only round --periodic axes, mirror them along "
              "--symmetric ones. Default: what suits the data"),
        number("seed", "N", seed, Limits<Index>{}, "Decides the starting weights, the order and the crops")}},
      {"Optimiser",
       {choice("optimizer", optimizer, {"adam", "adamw", "sgd", "lamb"}, "The update rule"),
        number("lr", "RATE", lr, factor,
               "The highest learning rate. Default: 0.002; 0.0002 for aeflow; 0.01 for sgd and lamb"),
        number("base-batch", "N", base_batch, count,
               "The batch that --lr suits. The rate is scaled from it, and the warm-up is longer"),
        number("momentum", "M", momentum, Limits<double>{0, 1}, "For sgd. Default: 0.9"),
        number("weight-decay", "D", weight_decay, factor, "Default: 0, or 0.01 for adamw"),
        number("clip", "NORM", clip, factor,
               "The longest that the gradient may be; 0 for no limit. Default: 1, or 0.05 for cae"),
        choice("schedule", schedule, {"constant", "cosine", "exponential"}, "How the rate falls over the run"),
        number("warmup", "STEPS", warmup, count_or_none,
               "In which the rate rises. Default: a twentieth of the run, up to 100"),
        choice("loss", loss, {"mse", "huber"}, "Huber shrugs off outliers. Default: huber for cae, otherwise mse"),
        number("gradient-weight", "W", gradient_weight, factor, "Adds the same loss on the error's gradient"),
        number("divergence-weight", "W", divergence_weight, factor, "And on the divergence of the velocity's error")}},
      computing,
      step.flags(),
      {"Records",
       {path("out", "RUN", out, "The run's folder. A run that is there is continued"),
        number("checkpoint-every", "STEPS", checkpoint_every, count, "And at the end"),
        number("log-every", "STEPS", log_every, count, "Default: 10, or 1 in a run of up to 100 steps")}}};
}

Usage TrainSettings::usage() {
  std::vector<FlagGroup> groups = recorded();
  groups.back().flags.push_back(number("max-time", "SECONDS", max_time, Limits<double>{0, 1e9},
                                       "Save and pause after so long. The same command goes on"));
  groups.back().flags.push_back(
      toggle("profile", profile, "Time the first 20 steps by layer and op, and write profile.trace.json"));
  groups.back().flags.push_back(toggle("no-report", no_report, "Do not end by writing report.html"));
  groups.back().flags.push_back(toggle("overwrite", overwrite, "Replace the run in --out instead of continuing it"));
  return {.groups = groups,
          .required = {"data", "out"},
          .alternatives = {{"steps", "epochs", "time-budget"},
                           {"batch", "batch-per-rank"},
                           {"validation", "val-data"},
                           {"ratio", "latent-size"}},
          .takes_case_file = true,
          .example = "whorl train --data jet.h5 --fields u,v --axes tyx --ratio 16 --time-budget 60 --out run"};
}

void TrainSettings::resolve(const io::Dataset& all, const dist::Group& group) {
  require(model == "cae" || !ratio, "--ratio is for --model cae. The ratio of {} is fixed.", model);
  require(model == "cae" || !latent_size, "--latent-size is for --model cae, not {}.", model);
  require(!latent_size || (crop.empty() && !augments("shift") && step.options().split_domain == 1),
          "--latent-size takes each sample whole, so it cannot go with --crop, --augment shift or --split-domain.");
  if (model == "cae" && !latent_size) default_to(ratio, 16);
  resolve_data(*this, all);
  resolve_augmentation(*this, all);
  resolve_batch(*this, all, nn::Sharing(group, step.options().split_domain).shard.count);
  resolve_length(*this, training_samples(all));
  resolve_optimizer(*this);
}

Index TrainSettings::training_samples(const io::Dataset& all) const {
  const double fraction = validation.value_or(0);
  const Index kept =
      all.size() - std::max<Index>(std::llround(fraction * static_cast<double>(all.size())), fraction > 0 ? 1 : 0);
  return fraction == 0 || validation_by == "sample" ? kept : nearest_boundary(all, kept, validation_by);
}

// A batch k times as large has k times fewer steps. SGD's must each go k times as far (Goyal et al., 2017). The others
// divide by the gradient's size, which as long as it is noise shrinks by the root of k (Malladi et al., 2022).
double TrainSettings::peak_rate() const {
  const double times = base_batch ? static_cast<double>(batch.value_or(1)) / static_cast<double>(*base_batch) : 1;
  return lr.value_or(0) * (optimizer == "sgd" ? times : std::sqrt(times));
}

bool TrainSettings::augments(const std::string& how) const { return std::ranges::count(augment, how) > 0; }

io::AxisSet TrainSettings::wrapping_axes(const io::Dataset& all) const {
  const io::AxisSet repeats = geometry(all).periodic;
  const Extent box = crop_extent().value_or(all.smallest_extent());
  return each_axis([&](int axis) {
    return repeats[axis] && std::ranges::all_of(all.blocks(), [&](const io::detail::Block& block) {
             return block.extent[axis] == box[axis];
           });
  });
}

nn::Architecture TrainSettings::architecture(const io::Dataset& all) const {
  const Extent field = crop.empty() ? all.common_extent() : all.smallest_extent();
  return nn::design_autoencoder(
      model, all.dimensions(), Shape::of(1, field, std::ssize(all.channels())),
      {.ratio = ratio.value_or(1), .latent_size = latent_size.value_or(0), .periodic = wrapping_axes(all)});
}

std::optional<Extent> TrainSettings::crop_extent() const {
  return crop.empty() ? std::nullopt : std::optional(extent_from(crop));
}

}  // namespace whorl::app
