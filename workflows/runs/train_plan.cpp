#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/models/cae.h>
#include <whorl/physics/grid.h>
#include <whorl/workflows/runs/latent_of.h>
#include <whorl/workflows/runs/model_options.h>
#include <whorl/workflows/runs/optimizers.h>
#include <whorl/workflows/runs/train_plan.h>
#include <whorl/workflows/runs/validation_cut.h>
#include <whorl/workflows/support/extents.h>

#include <algorithm>
#include <cmath>

namespace whorl::workflows {
namespace {

nn::Architecture design(const TrainPlan& plan, int dimensions, const Shape& field, const io::AxisSet& periodic) {
  const TrainOptions::Model& model = plan.model;
  if (nn::find_model(model.name) == nullptr) {
    nn::Architecture stack = nn::design_stack(
        model.name == "unet" ? nn::unet_layers(plan.task_spec, model.width.value_or(1), model.depth.value_or(0))
                             : model.layers,
        plan.task_spec, dimensions, field, periodic);
    stack.model = model.name;
    return stack;
  }
  const nn::DesignGoals goals{
      .ratio = model.ratio.value_or(1), .latent_size = model.latent_size.value_or(0), .periodic = periodic};
  nn::Architecture designed =
      nn::design_model(model.name, dimensions, field, goals, plan.task_spec, given_model_options(model));
  require(plan.batch.crop.empty() || !(designed.is_dense() || plan.takes_whole_fields()),
          "{} {} takes each sample whole, so it cannot go with {}.", "model"_option, model.name, "crop"_option);
  if (plan.rate_design && model.target_vrmse)
    nn::design_for_bytes(designed, field.space(), plan.rate_design->ratio, *model.target_vrmse,
                         plan.rate_design->sees_previous);
  return designed;
}

/// Refuses an option that works on the Fourier modes of each predicted field, unless those are defined.
physics::Grid spectral_grid(const TrainPlan& plan, const io::Dataset& all, OptionName option) {
  require(!plan.task_spec.target_is_input() && !plan.task_spec.has_numeric_targets() &&
              (nn::find_model(plan.model.name) == nullptr || plan.model_kind().has_backbone),
          "{} is for the built-in surrogates that predict fields.", option);
  require(plan.batch.crop.empty() && !all.selection().mask_invalid && plan.step.step_options().split_domain == 1,
          "{} needs whole fields, so it cannot go with {}, {} or {}.", option, "crop"_option, "mask-invalid"_option,
          "split-domain"_option);
  physics::Grid grid{.positions = io::positions_of(all, 0), .geometry = plan.geometry(all)};
  for (int axis = 3 - all.dimensions(); const char letter : all.space_letters())
    require(grid.is_spectral(axis++), "{} needs evenly spaced axes that are all {}, and {} is not.", option,
            "periodic"_option, letter);
  return grid;
}

/// Returns the velocity's channel along each space axis, if it can be projected.
std::vector<Index> velocity_to_project(const TrainPlan& plan, const io::Dataset& all) {
  const physics::Grid grid = spectral_grid(plan, all, "divergence-free"_option);
  require(!io::has_mixed_units(all) && all.dimensions() > 1,
          "{} needs planes or volumes, with coordinates along all axes or none.", "divergence-free"_option);
  std::vector<Index> channels;
  for (int axis = 3 - all.dimensions(); const char letter : all.space_letters()) {
    const std::optional<Index> channel = grid.geometry.velocity_along(axis++);
    require(channel.has_value(), "{} needs the velocity along {}. Name its channel with {}.", "divergence-free"_option,
            letter, "vector"_option);
    channels.push_back(channel.value_or(0));
  }
  return channels;
}

}  // namespace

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
  if (samples.validation_by == "parameter") return all.size() - all.moved_samples();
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
  const auto design_for = [&](const Shape& shape) {
    return design(*this, all.dimensions(), shape, wrapping_axes(all));
  };
  if (autoencoder) return with_autoencoder(*this, all, design_for);
  nn::Architecture designed = design_for(field);
  if (task.divergence_free)
    std::tie(designed.velocity, designed.dense_field) = std::pair(velocity_to_project(*this, all), field.space());
  if (task.nudge_spectrum > 0) {
    spectral_grid(*this, all, "nudge-spectrum"_option);
    require(task.parameters.empty(), "{} knows one spectrum, so it cannot go with {}.", "nudge-spectrum"_option,
            "parameters"_option);
    std::tie(designed.nudging, designed.dense_field) = std::pair(task.nudge_spectrum.value_or(0), field.space());
  }
  // A regression of format version 2 has no fit of statistics.
  if (earlier_architecture && earlier_architecture->task.has_numeric_targets() && task_spec.has_numeric_targets())
    designed.fits_statistics = earlier_architecture->fits_statistics;
  return designed;
}

std::optional<Extent> TrainPlan::crop_extent() const {
  return batch.crop.empty() ? std::nullopt : std::optional(extent_from(batch.crop));
}

}  // namespace whorl::workflows
