#include <whorl/core/check.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/periodicity.h>
#include <whorl/nn/infer/prediction.h>
#include <whorl/workflows/report/reconstructions.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/support/text.h>

namespace whorl::workflows {
namespace {

constexpr Index ample_values = Index{1} << 22;
constexpr Index most_values = Index{1} << 24;
/// Longer lines would make the spectra slow, and give the profiles more points than a page can show.
constexpr Index longest_side = Index{1} << 14;
constexpr Index most_samples = 256;

/// Halves axes until the statistics of the box fit in memory. It avoids axes with walls.
Extent affordable_box(const nn::Architecture& architecture, const io::Geometry& geometry, Extent size) {
  if (architecture.is_dense()) return size;
  for (Index& side : size) side = std::min(side, longest_side);
  while (volume(size) * architecture.channels > most_values) {
    const int axis = split_axis(each_axis([&](int other) { return size[other] * (geometry.periodic[other] ? 4 : 1); }));
    size[axis] = divide_up(size[axis], 2);
  }
  return size;
}

/// Returns the model for whole samples, or for just the box if it cannot be applied to a part of a sample.
nn::TiledModel model_for_box(const nn::TiledModel& whole, const Extent& box) {
  nn::TiledModel::Options options = whole.options();
  for (int axis = 0; axis < 3; ++axis) {
    if (box[axis] == options.field[axis] || whole.cuttable()[axis]) continue;
    options.field[axis] = box[axis];
    options.periodic[axis] = false;
  }
  return options.field == whole.options().field ? whole : nn::TiledModel(whole.model(), options);
}

std::string with_unit(const std::string& name, const std::string& unit) {
  return unit.empty() ? name : fmt::format("{} ({})", name, unit);
}

}  // namespace

void place_tile(const io::Box& box, std::span<const float> values, physics::Fields& fields) {
  const Shape& shape = fields.shape;
  const Index length = box.size[2] * shape.c;
  for (Index row = 0; row < box.size[0] * box.size[1]; ++row) {
    const Index first =
        shape.offset(shape.n - 1, box.origin[0] + row / box.size[1], box.origin[1] + row % box.size[1], box.origin[2]);
    std::ranges::copy(values.subspan(row * length, length), &fields.values[first]);
  }
}

std::string Reconstructions::axis_label(int axis) const {
  return with_unit({letters[axis]}, has_coordinates[axis] ? axis_units.at(axis) : "cells");
}

std::string Reconstructions::squared_label(const std::string& name, Index channel, const std::string& further) const {
  if (units[channel].empty()) return name;
  return fmt::format("{} ({}²{})", name, as_factor(units[channel]), further.empty() ? "" : " " + as_factor(further));
}

std::string Reconstructions::channel_label(Index channel) const { return with_unit(channels[channel], units[channel]); }

Reconstructions::Reconstructions(const nn::TrainedModel& model, const std::optional<ComparedPod>& pod,
                                 const io::Dataset& data, const io::Geometry& geometry, Device device)
    : views{{.name = "data"}, {.name = "model"}},
      offsets(model.normalization.offset),
      channels(data.channels()),
      directions(data.selection().vectors.empty()
                     ? io::directions_of(model.channels, model.reading.vectors, data.space_letters())
                     : io::directions_of(channels, data.selection().vectors, data.space_letters())),
      letters(std::string(3 - data.dimensions(), ' ') + data.space_letters()),
      grid{.geometry = geometry},
      first_sample(data.range().first) {
  const nn::Architecture& architecture = model.network->architecture();
  const io::TaskSpec task = model.task();
  if (const std::string baseline = pod ? "pod" : task_of(model).traits.unchanged_input; !baseline.empty())
    views.push_back({.name = baseline});
  offsets.resize(channels.size());
  const io::detail::Examples examples(data, task);
  const Index first = examples.sample(0);
  grid.positions = io::positions_of(data, first);
  has_coordinates = each_axis([&](int axis) { return !data.coordinates(first)[axis].empty(); });
  const io::detail::Block& block = data.blocks().front();
  for (const io::detail::Field& field : block.fields) units.insert(units.end(), field.components(), field.array.units);
  axis_units = each_axis(
      [&](int axis) { return block.coordinates[axis].empty() ? "" : block.coordinates[axis].front()->units; });
  const Extent whole = data.extent(first);
  const io::Box box{.size = affordable_box(architecture, geometry, whole)};
  is_cut = box.size != whole;
  has_mixed_units = io::has_mixed_units(data);
  for (int axis = 0; axis < 3; ++axis) {
    grid.positions[axis].resize(box.size[axis]);
    has_edges[axis] = !geometry.periodic[axis];
    grid.geometry.periodic[axis] &= box.size[axis] == whole[axis];
  }

  const Shape shape = Shape::of(1, box.size, std::ssize(channels));
  const Index count = std::clamp<Index>(ample_values / shape.size(), 1, std::min(examples.size(), most_samples));
  std::vector<Index> chosen;
  for (Index i = 0; i < count; ++i) {
    const Index example = io::stratified_sample(examples.size(), i, count);
    const Index sample = examples.sample(example);
    if (data.extent(sample) == whole && data.coordinates(sample) == data.coordinates(first)) chosen.push_back(example);
  }
  if (chosen.empty()) chosen = {0};

  const nn::TiledModel tiled = model_for_box({model, data, first, device}, box.size);
  ProgressMeter meter("Reconstructing", std::ssize(chosen) * volume(box.size));
  for (const Index example : chosen) {
    samples.push_back(examples.sample(example, task.history));
    physics::Fields target{.shape = shape, .values = std::vector<float>(shape.size())};
    examples.read_target({.example = example, .box = box}, model.normalization, target.values.data());
    physics::Fields output{.shape = shape, .values = std::vector<float>(shape.size())};
    physics::Fields input = output;
    nn::Prediction(tiled, examples, example).next_within(box, [&](const nn::Prediction::Tile& tile) {
      require(std::ranges::all_of(tile.values, [](float value) { return std::isfinite(value); }),
              "The model overflows on {}. Is that in the units of the training data?", data.file_of(samples.back()));
      place_tile(tile.box, tile.values, output);
      place_tile(tile.box, tile.last_frame, input);
      meter.advance(volume(tile.box.size));
    });
    for (View& view : views) {
      std::vector<float> values = view.name == "data" ? target.values : input.values;
      if (view.name == "model") values = output.values;
      if (view.name == "pod" && pod) values = pod->reconstruct(target).values;
      std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, 0);
      model.normalization.add_profile(1, box, values.data());
      physics::mask_like(target, values);
      io::Normalization{.offset = std::vector<double>(model.normalization.scale.size()),
                        .scale = model.normalization.scale}
          .restore(values);
      view.fields.shape = shape.with_samples(std::ssize(chosen));
      view.fields.values.insert(view.fields.values.end(), values.begin(), values.end());
    }
  }
  // The statistics need the memory that the tiles have left idle.
  if (is_cut) Pool::of(Device::cpu()).trim_unclaimed();
  if (!is_cut && std::ssize(chosen) == examples.size()) return;
  coverage = fmt::format(
      "The pictures and the statistics of the flow come from {} of {}{}{}.", chosen.size(),
      count_of(examples.size(), task.steps_in_time() ? "example" : "sample"),
      std::ssize(chosen) < count ? ", all with the size and coordinates of the first" : "",
      is_cut ? fmt::format(", cut to the first {} cells", whorl::to_string(box.size, data.dimensions())) : "");
}

io::Geometry geometry_for(const nn::TrainedModel& model, const io::Dataset& data) {
  io::Geometry geometry = io::Geometry::of(data);
  geometry.periodic = nn::periodic_axes(model, data);
  if (data.selection().vectors.empty()) geometry.odd = model.geometry.odd;
  return geometry;
}

}  // namespace whorl::workflows
