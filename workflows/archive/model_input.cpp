#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/support/limits.h>
#include <whorl/io/write/field_file.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/support/extents.h>

#include <algorithm>

namespace whorl::workflows {
namespace {

io::Selection completed(io::Selection selection, const io::Selection& training) {
  if (selection.fields.empty()) selection.fields = training.fields;
  if (selection.axes.empty()) selection.axes = training.axes;
  if (selection.files.empty()) selection.files = training.files;
  if (selection.slice.empty() && selection.axes == training.axes) selection.slice = training.slice;
  return selection;
}

/// Reopens the data with the run's names for the coordinates, if its files have data sets of those names.
io::Dataset with_coordinates_of(const io::Selection& training, const io::Dataset& data, const Listings& files) {
  io::Selection selection = data.selection();
  if (!selection.coordinates.empty() || training.coordinates.empty()) return data;
  selection.coordinates = training.coordinates;
  try {
    return {selection, files};
  } catch (const InputError&) {
    return data;
  }
}

/// Files that `convert` or `decode` wrote have been sliced already, and name their own axes.
bool is_whorls_own(const io::detail::Listing& file) {
  if (file.is_npy) return false;
  const auto attributes = io::read_text_attributes(file.file);
  return attributes.contains(io::detail::version_attribute) && attributes.contains("channels");
}

io::Dataset open_like(io::Selection selection, const nn::TrainedModel& model, const Listings& files) {
  selection.mask_invalid |= model.reading.mask_invalid;
  if (is_whorls_own(files.front()) && selection.axes.empty()) {
    const bool has_fields = std::ranges::count(files.front().arrays, "/fields", &io::detail::Array::path) > 0;
    if (selection.fields.empty() && !has_fields) selection.fields = model.reading.fields;
    // If the run was itself trained on such a file, its slice does apply.
    if (has_fields && model.reading.fields == Words{"fields"}) selection = completed(selection, model.reading);
    // Only the file knows whether its samples are times.
    if (has_fields && model.network->architecture().task.steps_in_time() && selection.axes == model.reading.axes)
      selection.axes.clear();
    return {selection, files};
  }
  // A .npy file's field is only its name: test.npy is read as train.npy was.
  if (files.front().is_npy && selection.fields.empty() && model.reading.fields.size() == 1) selection.fields = {"*"};
  io::Dataset data(completed(selection, model.reading), files);
  if (selection.axes.empty()) require_own_axes(data);
  return data;
}

/// Returns how many stored time steps lie between one sample and the next.
Index time_step_of(const io::Selection& selection) {
  const std::size_t time = selection.axes.find('t');
  if (time == std::string::npos) return 1;
  return io::detail::parse_range(io::detail::ranges_of(selection.slice, selection.axes)[time], io::limits::samples,
                                 selection.slice)
      .step;
}

}  // namespace

Option tile_option(std::vector<Index>& tile) {
  return sizes("tile", "128,128,128", tile, "Work in overlapping tiles of this size. Default: where a field is large");
}

std::optional<Extent> tile_for(const nn::TrainedModel& model, std::vector<Index> tile) {
  const int dimensions = model.network->architecture().dimensions;
  if (tile.empty()) return std::nullopt;
  if (tile.size() == 1) tile.resize(dimensions, tile[0]);
  require(std::ssize(tile) == dimensions, "{} needs one size, or one for each of the {} space axes.", "tile"_option,
          dimensions);
  return extent_from(tile);
}

io::Dataset open_for(const nn::TrainedModel& model, const io::Selection& selection, const dist::Group& group,
                     const Context& context) {
  const Listings files = list_together(selection.paths, group);
  io::Dataset data =
      group.agree_on([&] { return with_coordinates_of(model.reading, open_like(selection, model, files), files); });
  if (!selection.axes.empty()) warn_of_overridden_axes(data, context);
  if (selection.slice.empty() && !data.selection().slice.empty()) {
    context.say(fmt::format("Reading with the run's {0} {1}. Give {0} : to read everything.", "slice"_option,
                            data.selection().slice));
  }
  const nn::Architecture& architecture = model.network->architecture();
  if (architecture.task.steps_in_time() && !selection.slice.empty() &&
      time_step_of(data.selection()) != time_step_of(model.reading)) {
    context.say(fmt::format("Warning: this {} steps through time by {}, but the run's did by {}.", "slice"_option,
                            time_step_of(data.selection()), time_step_of(model.reading)));
  }
  require(data.dimensions() == architecture.dimensions && data.channels().size() == model.channels.size(),
          "{} gives {}, but the model takes {} space axes and the channels {}. Check {} and {}.", data.file_of(0),
          describe(data), architecture.dimensions, fmt::join(model.channels, ", "), "fields"_option, "axes"_option);
  require(data.channels() == model.channels || !std::ranges::is_permutation(data.channels(), model.channels),
          "{} gives the channels {}, but the model takes them in the order {}.", "fields"_option,
          fmt::join(data.channels(), ", "), fmt::join(model.channels, ", "));
  require_order(model.space_letters, data);
  return data;
}

}  // namespace whorl::workflows
