#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/workflows/runs/default_crop.h>
#include <whorl/workflows/support/extents.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

/// Returns the most values that a sample may have for training to take it whole.
Index most_whole_values(const TrainPlan& plan) { return Index{1} << (plan.has_gpu() ? 24 : 20); }

Index largest_sample(const io::Dataset& all) {
  Index values = 0;
  for (const io::detail::Block& block : all.blocks()) values = std::max(values, volume(block.extent) * block.channels);
  return values;
}

/// Returns the number of cells along an axis that the model reduces to one.
Index stride_of(TrainPlan plan, const io::Dataset& all) {
  plan.batch.crop = space_axes(all.smallest_extent(), all.dimensions());
  return std::max(std::ranges::max(plan.architecture(all).stride), Index{1} << plan.model.depth.value_or(0));
}

/// Returns a cube of at most so many values, cut to the samples' size. The model needs four strides along each axis,
/// or it would see little but edges.
Extent cube_within(const io::Dataset& all, Index values, Index stride) {
  const Extent field = all.smallest_extent();
  const auto cube_of = [&](Index edge) { return each_axis([&](int axis) { return std::min(edge, field[axis]); }); };
  const Index step = std::max<Index>(stride, 16);
  Index edge = round_up(std::max<Index>(4 * stride, 32), step);
  while (cube_of(edge) != field && volume(cube_of(edge + step)) * std::ssize(all.channels()) <= values) edge += step;
  return cube_of(edge);
}

/// Names what makes the plan take samples whole.
std::string subject_of(const TrainPlan& plan) {
  if (plan.model.latent_size) return to_string("latent-size"_option);
  return plan.task_spec.has_numeric_targets() ? fmt::format("{} {}", "task"_option, plan.task.name) : "This model";
}

}  // namespace

bool has_large_samples(const TrainPlan& plan, const io::Dataset& all) {
  return largest_sample(all) > most_whole_values(plan);
}

void choose_crop(TrainPlan& plan, const io::Dataset& all) {
  // Splitting the domain is a way to ask for whole fields.
  if (plan.is_continued || !plan.batch.crop.empty() || plan.step.step_options().split_domain > 1 ||
      !has_large_samples(plan, all))
    return;
  if (plan.takes_whole_fields()) {
    require(largest_sample(all) <= 16 * most_whole_values(plan) || plan.has_length(),
            "{} takes each sample whole, and with {} values in one, a run of the default length would take many hours. "
            "Take every few cells with {}, as in ::4 for each space axis{}, or give {} or {}.",
            subject_of(plan), largest_sample(all), "slice"_option,
            plan.model.latent_size ? fmt::format(", use {} instead", "ratio"_option) : "", "steps"_option,
            "time-budget"_option);
    return;
  }
  // cae does most of its work on coarse grids, so it affords more values than the other models.
  const Index values = (plan.model.name == "cae" ? 3 : 1) * (Index{1} << (plan.has_gpu() ? 20 : 17));
  const Extent crop = cube_within(all, values, stride_of(plan, all));
  if (all.has_one_extent() && crop == all.extent(0)) return;
  plan.batch.crop = space_axes(crop, all.dimensions());
  if (plan.online.enabled || plan.batch.crops_per_sample) return;
  Index cells = 0;
  for (const io::detail::Block& block : all.blocks()) cells += block.samples.count * volume(block.extent);
  plan.batch.crops_per_sample = divide_up(cells, all.size() * volume(crop));
}

}  // namespace whorl::workflows
