// Fills in the settings that depend on the data or on each other.
#include <whorl/core/check.h>
#include <whorl/io/loading/examples.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/nn/models/layer.h>
#include <whorl/nn/train/training_step.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/runs/gpu_batch.h>
#include <whorl/workflows/runs/train_settings.h>
#include <whorl/workflows/support/output.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

using Kind = io::Task::Kind;

/// On the CPU, a default batch holds about this many values.
constexpr Index values_per_batch = Index{1} << 17;

template <class T>
void default_to(std::optional<T>& setting, std::type_identity_t<T> value) {
  if (!setting) setting = value;
}

void default_to(std::string& setting, const char* value) {
  if (setting.empty()) setting = value;
}

void resolve_task(TrainSettings& s, const io::Dataset& all) {
  const Kind kind = s.task.kind =
      static_cast<Kind>(std::ranges::find(io::task_names, s.task_name) - io::task_names.begin());
  const auto belongs_to = [&](Kind owner, const char* flag, bool is_given) {
    require(!is_given || kind == owner, "{} is for --task {}, not {}.", flag,
            io::task_names[static_cast<std::size_t>(owner)], s.task_name);
  };
  belongs_to(Kind::next_step, "--history", s.history.has_value());
  belongs_to(Kind::next_step, "--stride", s.stride.has_value());
  belongs_to(Kind::next_step, "--unroll", s.unroll.has_value());
  belongs_to(Kind::defilter, "--filter-sigma", s.filter_sigma.has_value());
  belongs_to(Kind::regress, "--targets", !s.targets.empty());

  if (kind == Kind::next_step) {
    s.history = s.task.history = s.history.value_or(1);
    s.stride = s.task.stride = s.stride.value_or(1);
    s.unroll = s.task.horizon = s.unroll.value_or(1);
    require(!s.has_flow_terms() || s.unroll == 1, "--gradient-weight and --divergence-weight need --unroll 1.");
    if (s.task.examples_in(all) == 0) io::detail::fail_without_windows(all, s.task, "--data");
  } else if (kind == Kind::defilter) {
    s.filter_sigma = s.task.sigma = s.filter_sigma.value_or(2);
    s.task.periodic = s.geometry(all).periodic;
    require(s.normalize != "profile",
            "--task defilter cannot take --normalize profile, since its filter blurs the mean too.");
  } else if (kind == Kind::regress) {
    require(!s.targets.empty(), "--task regress needs --targets: the data sets that hold a number for each sample.");
    require(s.crop.empty() && s.symmetric.empty() && s.step.step_options().split_domain == 1 && !s.has_flow_terms(),
            "--task regress takes each sample whole and as it is, and gives numbers. So it cannot go with --crop, "
            "--symmetric, --split-domain, --gradient-weight or --divergence-weight.");
  }
}

void resolve_model(TrainSettings& s) {
  if (!s.layers.empty()) default_to(s.model, "layers");
  default_to(s.model, s.task.kind == Kind::autoencode ? "cae" : "unet");
  require(s.task.kind == Kind::autoencode || s.model == "unet" || s.model == "layers",
          "--model {} is an autoencoder. --task {} takes --model unet, or --layers.", s.model, s.task_name);
  require(s.layers.empty() || s.model == "layers", "--layers are a model of their own. Leave out --model {}.", s.model);
  require(s.model == "unet" || (!s.width && !s.depth), "--width and --depth are for --model unet, not {}.", s.model);
  require(s.model == "cae" || !s.ratio, "--ratio is for --model cae. The ratio of {} is fixed.", s.model);
  require(s.model == "cae" || !s.latent_size, "--latent-size is for --model cae, not {}.", s.model);
  require(!s.latent_size || (s.crop.empty() && !s.augments("shift") && s.step.step_options().split_domain == 1),
          "--latent-size takes each sample whole, so it cannot go with --crop, --augment shift or --split-domain.");
  if (s.model == "cae" && !s.latent_size) default_to(s.ratio, 16);
  if (s.model != "unet") return;
  default_to(s.width, nn::usual_unet_width);
  default_to(s.depth, nn::usual_unet_depth);
}

/// A tenth, or as much more as a window needs, if that leaves enough.
void choose_validation(TrainSettings& s, const io::Dataset& all) {
  for (const double fraction : {0.1, 0.2, 0.3}) {
    if (all.size() < 10) break;
    s.validation = fraction;
    const Index kept = s.training_samples(all);
    if (s.training_examples(all) > 0 && s.task.examples_in(all.subset({.first = kept, .count = all.size() - kept})) > 0)
      return;
  }
  s.validation = 0;
}

void resolve_data(TrainSettings& s, const io::Dataset& all) {
  if (!s.online.enabled) s.data = all.selection();
  default_to(s.normalize, s.model == "ai4hpc-3d" ? "minmax" : "standard");
  if (s.val_data.empty() && !s.validation) choose_validation(s, all);
  require(s.training_samples(all) > 0, "--validation {} leaves none of {} to train on.", s.validation.value_or(0),
          count_of(all.size(), "sample"));
  require(!s.pause_at || s.validation != 0, "There is no validation data to measure. Give --validation or --val-data.");
  crop_for(all, s.crop);
  const io::Dataset training = all.subset({.count = s.training_samples(all)});
  if (s.task.examples_in(training) == 0)
    io::detail::fail_without_windows(training, s.task, "the training data", " Lower --validation.");
  if (s.task.kind == Kind::regress) s.task = io::Task::regression(training, s.targets);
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
    // Nothing says that a regression's targets stay the same when the field moves.
    if (has_periods && s.augment.empty() && s.task.kind != Kind::regress) s.augment.emplace_back("roll");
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

void resolve_batch(TrainSettings& s, const io::Dataset& all, const dist::Group& group) {
  const int ranks = nn::Sharing(group, s.step.step_options().split_domain).shard.count;
  if (s.batch_per_rank) s.batch = *s.batch_per_rank * ranks;
  s.batch_per_rank.reset();
  if (s.batch) return;
  const Extent smallest = all.smallest_extent();
  const Extent crop = s.crop_extent().value_or(smallest);
  const Index cells = volume(each_axis([&](int axis) { return std::min(crop[axis], smallest[axis]); }));
  // Whorl's own models gain more from many steps than the presets do. But a regression's sample says little.
  Index values = values_per_batch / (s.has_own_recipe() ? 2 : 1);
  if (s.task.kind == Kind::next_step) values /= 2;
  if (s.task.kind == Kind::regress) values *= 4;
  const auto samples_for = [&](Index times) {
    return std::clamp<Index>(times * values / (cells * std::ssize(all.channels())), 1, std::max<Index>(times, 1) * 64);
  };
  const Index usual = std::min(std::max<Index>(samples_for(1), ranks), s.training_examples(all));
  const bool has_gpu = s.machine.device == "cuda" && !find_gpus().gpus.empty();
  const Index batch = has_gpu ? batch_for_gpus(s, all, group, usual, samples_for) : usual;
  s.batch = batch;
  // The default rate suits the usual batch. It rises with a larger one, but at most to twice as much.
  if (batch > usual && !s.lr) default_to(s.base_batch, std::max(usual, divide_up(batch, s.is_sgd() ? 2 : 4)));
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

/// A surrogate soon learns a small data set by heart. Decay is a prior, so its weight falls as the evidence grows.
double decay_for_surrogate(const TrainSettings& s, const io::Dataset& all) {
  const Shape fields = Shape::of(s.training_examples(all), all.smallest_extent(), std::ssize(all.channels()));
  const auto values = static_cast<double>((s.task.kind == Kind::regress ? s.task.target_shape(fields) : fields).size());
  return std::min(0.5, std::round(2e6 / values * 1000) / 1000);
}

void resolve_optimizer(TrainSettings& s, const io::Dataset& all) {
  const bool is_surrogate = s.task.kind != Kind::autoencode;
  default_to(s.optimizer, is_surrogate ? "adamw" : "adam");
  const bool sgd = s.is_sgd();
  require(sgd || s.momentum.value_or(0) == 0, "--momentum is for --optimizer sgd and variance-sgd, not {}.",
          s.optimizer);
  if (sgd) default_to(s.momentum, 0.9);
  const double adam_rate = s.model == "aeflow" ? 2e-4 : 2e-3;
  if (s.optimizer == "variance-sgd") default_to(s.lr, 0.1);
  default_to(s.lr, sgd || s.optimizer == "lamb" ? 0.01 : adam_rate);
  if (is_surrogate && s.optimizer == "adamw") default_to(s.weight_decay, decay_for_surrogate(s, all));
  default_to(s.weight_decay, s.optimizer == "adamw" ? 0.01 : 0);
  default_to(s.clip, s.model == "cae" && !sgd ? 0.05 : 1);
  default_to(s.loss, s.has_own_recipe() ? "huber" : "mse");
}

}  // namespace

void TrainSettings::resolve(const io::Dataset& all, const dist::Group& group) {
  resolve_task(*this, all);
  resolve_model(*this);
  group.agree([&] { resolve_data(*this, all); });
  resolve_augmentation(*this, all);
  resolve_batch(*this, all, group);
  resolve_length(*this, training_examples(all));
  resolve_optimizer(*this, all);
}

}  // namespace whorl::workflows
