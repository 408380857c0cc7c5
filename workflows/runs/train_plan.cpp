#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/models/cae.h>
#include <whorl/workflows/runs/model_options.h>
#include <whorl/workflows/runs/optimizers.h>
#include <whorl/workflows/runs/train_plan.h>
#include <whorl/workflows/runs/validation_cut.h>
#include <whorl/workflows/support/extents.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {

io::Selection TrainPlan::file_reading() const {
  io::Selection reading = data;
  if (online.enabled) reading.axes.clear();
  return reading;
}

Index TrainPlan::training_samples(const io::Dataset& all) const {
  if (has_kept_validation) return all.size();
  const double fraction = samples.validation.value_or(0);
  const Index kept =
      all.size() - std::max<Index>(std::llround(fraction * static_cast<double>(all.size())), fraction > 0 ? 1 : 0);
  if (fraction == 0) return kept;
  if (samples.validation_by != "sample") return nearest_boundary(all, kept, samples.validation_by);
  if (kept <= 0 || divides_snapshots || online.enabled) return kept;
  const Index cut = nearest_snapshot(all, kept);
  require(cut > 0,
          "With {} {} the samples are parts of a snapshot, and the last ones are no whole snapshot to hold out. Give "
          "other snapshots with {}, or give {} 0. If the n axis counts times, call it t.",
          "axes"_option, all.selection().axes, "val-data"_option, "validation"_option);
  return cut;
}

Index TrainPlan::training_examples(const io::Dataset& all) const {
  return pairing().examples_in(all.subset({.count = training_samples(all)}));
}

bool TrainPlan::has_gpu() const { return machine.device == "cuda" && !find_gpus().gpus.empty(); }

nn::ModelKind TrainPlan::model_kind() const {
  const nn::ModelKind* kind = nn::find_model(model.name);
  return kind != nullptr ? *kind : nn::ModelKind{.is_built_in = true};
}

double TrainPlan::peak_rate() const {
  const std::optional<Index> base = optimizer.base_batch;
  const double times = base ? static_cast<double>(batch.size.value_or(1)) / static_cast<double>(*base) : 1;
  return optimizer.lr.value_or(0) * optimizer_named(optimizer.name).rate_factor(times);
}

bool TrainPlan::augments(const std::string& how) const { return std::ranges::count(batch.augment, how) > 0; }

io::AxisSet TrainPlan::wrapping_axes(const io::Dataset& all) const {
  const io::AxisSet repeats = geometry(all).periodic;
  const Extent box = crop_extent().value_or(all.smallest_extent());
  return each_axis([&](int axis) {
    return repeats[axis] && std::ranges::all_of(all.blocks(), [&](const io::detail::Block& block) {
             return block.extent[axis] == box[axis];
           });
  });
}

nn::Architecture TrainPlan::architecture(const io::Dataset& all) const {
  const Shape field =
      Shape::of(1, batch.crop.empty() ? all.common_extent() : all.smallest_extent(), std::ssize(all.channels()));
  if (nn::find_model(model.name) != nullptr) {
    const nn::DesignGoals goals{
        .ratio = model.ratio.value_or(1), .latent_size = model.latent_size.value_or(0), .periodic = wrapping_axes(all)};
    nn::Architecture designed =
        nn::design_model(model.name, all.dimensions(), field, goals, task_spec, given_model_options(model));
    require(!designed.is_dense() || batch.crop.empty(), "{} {} takes each sample whole, so it cannot go with {}.",
            "model"_option, model.name, "crop"_option);
    if (rate_design && model.target_vrmse)
      nn::design_for_bytes(designed, field.space(), rate_design->ratio, *model.target_vrmse,
                           rate_design->sees_previous);
    return designed;
  }
  nn::Architecture stack = nn::design_stack(
      model.name == "unet" ? nn::unet_layers(task_spec, model.width.value_or(1), model.depth.value_or(0))
                           : model.layers,
      task_spec, all.dimensions(), field, wrapping_axes(all));
  stack.model = model.name;
  return stack;
}

std::optional<Extent> TrainPlan::crop_extent() const {
  return batch.crop.empty() ? std::nullopt : std::optional(extent_from(batch.crop));
}

}  // namespace whorl::workflows
