// Fills in the training options whose defaults depend on the data or on each other.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/examples.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/rate_distortion.h>
#include <whorl/nn/train/training_step.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/runs/conditioned_run.h>
#include <whorl/workflows/runs/default_crop.h>
#include <whorl/workflows/runs/gpu_batch.h>
#include <whorl/workflows/runs/init_normalization.h>
#include <whorl/workflows/runs/model_options.h>
#include <whorl/workflows/runs/optimizers.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/runs/train_plan.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/runs/validation_cut.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

/// On the CPU, a default batch holds about this many values.
constexpr Index values_per_batch = Index{1} << 17;

template <class T>
void default_to(std::optional<T>& setting, std::type_identity_t<T> value) {
  if (!setting) setting = value;
}

void default_to(std::string& setting, const std::string& value) {
  if (setting.empty()) setting = value;
}

void resolve_task(TrainPlan& plan, const io::Dataset& all) {
  const Task& task = task_named(plan.task.name);
  for (const Option& option : task_options(plan.task).options) {
    for (const Task* owner : all_tasks()) {
      require(owner == &task || !is_given(option.get()) || std::ranges::count(owner->traits.options, option.name) == 0,
              "{} is for {} {}, not {}.", OptionName{option.name}, "task"_option, owner->traits.name, plan.task.name);
    }
  }
  plan.task_spec = task.pair_examples(plan, all);
  if (plan.task_spec.name() != plan.task.name)
    fail("The task {} would be stored as {}.", plan.task.name, plan.task_spec.name());
}

void resolve_model(TrainPlan& plan, const io::Dataset& all) {
  if (!plan.model.layers.empty()) default_to(plan.model.name, "layers");
  if (plan.autoencoder && plan.autoencoder->network->architecture().is_dense()) default_to(plan.model.name, "mlp");
  default_to(plan.model.name, task_named(plan.task.name).traits.model);
  const nn::ModelKind* kind = nn::find_model(plan.model.name);
  require(kind == nullptr || plan.task_spec.target_is_input() || !kind->is_autoencoder,
          "{} {} is an autoencoder. {} {} takes {} unet, fno, convnext or vit, or {}.", "model"_option, plan.model.name,
          "task"_option, plan.task.name, "model"_option, "layers"_option);
  require(kind == nullptr || !plan.task_spec.target_is_input() || kind->is_autoencoder || kind->has_backbone,
          "{} {} has no latent. Give the {} that it is for.", "model"_option, plan.model.name, "task"_option);
  require(plan.model.layers.empty() || plan.model.name == "layers", "{} are a model of their own. Leave out {} {}.",
          "layers"_option, "model"_option, plan.model.name);
  require(!plan.task_spec.steps_in_time() || !plan.model.latent_size || !plan.model_kind().is_built_in,
          "{} is for an autoencoder. Train that first, and then give its run to {}.", "latent-size"_option,
          "latent-of"_option);
  resolve_model_options(plan.model, all.dimensions());
  require(!plan.model.latent_size ||
              (plan.batch.crop.empty() && !plan.augments("shift") && plan.step.step_options().split_domain == 1),
          "{} takes each sample whole, so it cannot go with {}, {} shift or {}.", "latent-size"_option, "crop"_option,
          "augment"_option, "split-domain"_option);
}

/// Holds out a tenth of the samples, or more if an example spans more. Holds out none if too few would be left. Two
/// large samples are plenty to train on.
void choose_validation(TrainPlan& plan, const io::Dataset& all) {
  if (plan.samples.validation_by == "parameter") {
    plan.samples.validation = 0.1;
    return;
  }
  const bool holds_out_snapshots = plan.samples.validation_by == "sample" && !plan.online.enabled;
  for (const double fraction : {0.1, 0.2, 0.3}) {
    if (all.size() < (has_large_samples(plan, all) ? 3 : 10)) break;
    if (holds_out_snapshots && 2 * nearest_snapshot(all, all.size()) < all.size()) break;
    plan.samples.validation = fraction;
    const Index kept = plan.training_samples(all);
    if (plan.training_examples(all) > 0 &&
        plan.task_spec.examples_in(all.subset({.first = kept, .count = all.size() - kept})) > 0)
      return;
  }
  plan.samples.validation = 0;
}

void resolve_data(TrainPlan& plan, const io::Dataset& all) {
  if (!plan.online.enabled) plan.data = all.selection();
  if (plan.samples.normalize.empty() && !plan.is_continued) plan.samples.normalize = normalize_for_init(plan, all);
  default_to(plan.samples.normalize, plan.usual_normalize());
  if (plan.samples.val_data.empty() && !plan.samples.validation) choose_validation(plan, all);
  require(plan.training_samples(all) > 0, "{} {} leaves none of {} to train on.", "validation"_option,
          plan.samples.validation.value_or(0), count_of(all.size(), "sample"));
  require(!plan.records.pause_at || plan.samples.validation != 0,
          "There is no validation data to measure. Give {} or {}.", "validation"_option, "val-data"_option);
  crop_for(all, plan.batch.crop);
  const io::Dataset training = all.subset({.count = plan.training_samples(all)});
  if (plan.task_spec.examples_in(training) == 0)
    io::detail::fail_without_windows(training, plan.task_spec, "the training data",
                                     fmt::format(" Lower {}.", "validation"_option));
  task_named(plan.task.name).measure(plan, training);
  resolve_conditioning(plan, all, training);
}

/// Sizes the latent of a model that is trained for bytes, unless a continued run has done so.
void resolve_rate_design(TrainPlan& plan, const io::Dataset& all, const dist::Group& group) {
  if (!plan.model.target_vrmse) return;
  require(plan.step.step_options().split_domain == 1 && !plan.has_flow_terms(), "{} cannot go with {}, {} or {}.",
          "target-vrmse"_option, "split-domain"_option, "gradient-weight"_option, "divergence-weight"_option);
  if (plan.rate_design) return;
  const Index kept = plan.training_samples(all);
  const io::Dataset training = all.subset({.count = kept});
  const io::TaskSpec pairs{.in_time = true};
  TrainPlan::RateDesign design;
  group.on_root([&] {
    const nn::RateEstimate estimate(training, io::Normalization::standard(io::measure(training, {.most_samples = 16})),
                                    *plan.model.target_vrmse);
    design = {
        .ratio = estimate.ratio,
        .sees_previous = estimate.are_frames_alike && !plan.online.enabled && 2 * pairs.examples_in(training) >= kept};
  });
  plan.rate_design = group.broadcast(design);
}

/// Patches that always fall on the same cells let a model memorise a small data set. With enough data, fixed patches
/// help instead, since the model learns what is usual at each place.
bool could_memorize_data(const TrainPlan& plan, const io::Dataset& all) {
  const nn::Architecture architecture = plan.architecture(all);
  Index weights = 0;
  const auto model = nn::Autoencoder::create(architecture);
  for (const auto& [name, variable] : model->variables()) weights += variable->shape.size();
  return architecture.latent_shape(Shape::of(plan.training_samples(all), all.smallest_extent(), 1)).size() <
         4 * weights;
}

void resolve_augmentation(TrainPlan& plan, const io::Dataset& all) {
  const io::Geometry geometry = plan.geometry(all);
  const bool has_periods = geometry.periodic != io::AxisSet{};
  if (plan.batch.augment.empty()) {
    // Shifted crops seldom show a field's edges, and a model that is trained for bytes pays dearly for errors there.
    const bool may_shift = !plan.rate_design || plan.training_samples(all) < 32;
    if (plan.model.name == "cae" && plan.batch.crop.empty() && !plan.model.latent_size && may_shift &&
        could_memorize_data(plan, all))
      plan.batch.augment.emplace_back("shift");
    // Nothing says that a regression's targets stay the same when the field moves.
    if (has_periods && plan.batch.augment.empty() && !plan.task_spec.has_numeric_targets())
      plan.batch.augment.emplace_back("roll");
    if (!plan.samples.symmetric.empty() && plan.task.inputs.empty()) plan.batch.augment.emplace_back("reflect");
    if (plan.batch.augment.empty()) plan.batch.augment = {"none"};
  }
  for (const std::string& how : plan.batch.augment) {
    require(how == "shift" || how == "roll" || how == "reflect" || plan.batch.augment == Words{"none"},
            "{} must be none, or some of shift, roll and reflect, not '{}'.", "augment"_option,
            to_string(plan.batch.augment));
  }
  require(!plan.augments("roll") || has_periods, "{} roll needs a {} axis that the samples span.", "augment"_option,
          "periodic"_option);
  if (!plan.augments("reflect")) return;
  require(!plan.samples.symmetric.empty(), "{} reflect needs the axes along which the flow is {}.", "augment"_option,
          "symmetric"_option);
  const Words directions = io::directions_of(all.channels(), plan.data.vectors, all.space_letters());
  const bool is_understood = directions.size() == 1 || std::ranges::count(directions, "") < std::ssize(directions);
  for (std::size_t c = 0; c < directions.size() && plan.data.vectors.empty(); ++c) {
    const std::string& name = all.channels()[c];
    const bool may_point = name.ends_with(']') || (name.find_last_of("xyzXYZ123") == name.size() - 1 &&
                                                   !name.ends_with("ity") && !name.ends_with("gy"));
    require(!directions[c].empty() || (!may_point && is_understood),
            "{} must know whether a mirror changes the sign of {}. Name all channels that point along an axis with {}, "
            "as in u:x,v:y,w:z, or give {} none.",
            "symmetric"_option, name, "vector"_option, "vector"_option);
  }
}

void resolve_batch(TrainPlan& plan, const io::Dataset& all, const dist::Group& group) {
  const int ranks = nn::Sharing(group, plan.step.step_options().split_domain).shard.count;
  if (plan.batch.batch_per_rank) plan.batch.size = *plan.batch.batch_per_rank * ranks;
  plan.batch.batch_per_rank.reset();
  if (plan.batch.size) return;
  const Extent smallest = all.smallest_extent();
  const Extent crop = plan.crop_extent().value_or(smallest);
  const Index cells = volume(each_axis([&](int axis) { return std::min(crop[axis], smallest[axis]); }));
  // Whorl's own models gain more from many small steps than the published ones.
  const double scale = task_named(plan.task.name).traits.batch_scale * (plan.has_own_recipe() ? 0.5 : 1);
  const auto values = static_cast<Index>(scale * values_per_batch);
  const auto samples_for = [&](Index times) {
    return std::clamp<Index>(times * values / (cells * std::ssize(all.channels())), 1, std::max<Index>(times, 1) * 64);
  };
  const Index usual = std::min(std::max<Index>(samples_for(1), ranks), plan.epoch_size(all));
  const Index batch = plan.has_gpu() ? batch_for_gpus(plan, all, group, usual, samples_for) : usual;
  plan.batch.size = batch;
  // The default rate suits the usual batch. It rises with a larger one, but at most to twice as much.
  const Index growth = optimizer_named(plan.optimizer.name).growth_that_doubles_rate();
  if (batch > usual && !plan.optimizer.lr)
    default_to(plan.optimizer.base_batch, std::max(usual, divide_up(batch, growth)));
}

void resolve_length(TrainPlan& plan, Index samples) {
  const Index per_epoch = divide_up(samples, plan.batch.size.value_or(1));
  // Ten passes over large fields would take hours, and their crops are much alike.
  if (!plan.has_length() && plan.batch.crops_per_sample > 1)
    plan.length.steps = std::clamp<Index>(per_epoch, 2000, 10'000);
  if (!plan.has_length()) plan.length.epochs = std::max<Index>(10, divide_up(2000, per_epoch));
  const Index steps = plan.length.epochs ? *plan.length.epochs * per_epoch : plan.length.steps.value_or(0);
  if (plan.optimizer.base_batch && plan.batch.size > plan.optimizer.base_batch)
    default_to(plan.optimizer.warmup, plan.length.time_budget ? 100 : std::min<Index>(steps / 5, 1000));
  default_to(plan.optimizer.warmup, plan.length.time_budget ? 20 : std::min<Index>(steps / 20, 100));
  default_to(plan.records.log_every, !plan.length.time_budget && steps <= 100 ? 1 : 10);
}

/// A surrogate or a prior soon overfits a small data set. Weight decay acts as a prior, so it falls as the data grows.
double decay_for_data(const TrainPlan& plan, const io::Dataset& all) {
  const Shape fields = Shape::of(plan.training_examples(all), all.smallest_extent(), std::ssize(all.channels()));
  const auto values =
      static_cast<double>((plan.task_spec.has_numeric_targets() ? plan.task_spec.target_shape(fields) : fields).size());
  return std::min(plan.model_kind().most_weight_decay, std::round(2e6 / values * 1000) / 1000);
}

void resolve_optimizer(TrainPlan& plan, const io::Dataset& all) {
  TrainOptions::Optimizer& optimizer = plan.optimizer;
  const OptimizerEntry& entry = optimizer_named(optimizer.name);
  Words with_momentum;
  for (const OptimizerEntry& other : optimizers()) {
    if (other.momentum) with_momentum.push_back(other.name);
  }
  require(entry.momentum || optimizer.momentum.value_or(0) == 0, "{} is for {} {}, not {}.", "momentum"_option,
          "optimizer"_option, fmt::join(with_momentum, " and "), optimizer.name);
  if (entry.momentum) default_to(optimizer.momentum, *entry.momentum);
  default_to(optimizer.lr, entry.lr.value_or(plan.model_kind().lr));
  if ((!plan.task_spec.target_is_input() || plan.rate_design) && entry.fits_decay_to_data)
    default_to(optimizer.weight_decay, decay_for_data(plan, all));
  default_to(optimizer.weight_decay, entry.weight_decay);
  default_to(optimizer.clip, plan.model.name == "cae" ? entry.cae_clip : 1);
  default_to(optimizer.loss, plan.has_own_recipe() ? "huber" : "mse");
}

}  // namespace

void TrainPlan::resolve(const io::Dataset& all, const dist::Group& group) {
  resolve_task(*this, all);
  resolve_model(*this, all);
  if (!is_continued) earlier_architecture = group.agree_on([&] { return starting_architecture(*this); });
  group.agree([&] {
    choose_crop(*this, all);
    resolve_data(*this, all);
  });
  resolve_rate_design(*this, all, group);
  resolve_augmentation(*this, all);
  if (rate_design) default_to(optimizer.name, "adamw");
  // Muon cannot be sharded.
  if (task_spec.steps_in_time() && step.step_options().shard_optimizer) default_to(optimizer.name, "adamw");
  default_to(optimizer.name, task_named(task.name).traits.optimizer);
  resolve_batch(*this, all, group);
  resolve_length(*this, epoch_size(all));
  resolve_optimizer(*this, all);
}

}  // namespace whorl::workflows
