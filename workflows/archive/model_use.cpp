#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/support/limits.h>
#include <whorl/io/write/field_file.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/model_use.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/output.h>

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

/// The run's names for the coordinates, where this data has them too.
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
    // Unless the run was trained on such a file, and sliced that.
    if (has_fields && model.reading.fields == Words{"fields"}) selection = completed(selection, model.reading);
    // Only the file knows whether its samples are times.
    if (has_fields && model.network->architecture().task.kind == io::Task::Kind::next_step &&
        selection.axes == model.reading.axes)
      selection.axes.clear();
    return {selection, files};
  }
  // A .npy file's field is only its name: test.npy is read as train.npy was.
  if (files.front().is_npy && selection.fields.empty() && model.reading.fields.size() == 1) selection.fields = {"*"};
  io::Dataset data(completed(selection, model.reading), files);
  if (selection.axes.empty()) require_own_axes(data);
  return data;
}

/// The stored time steps from one sample to the next.
Index time_step_of(const io::Selection& selection) {
  const std::size_t time = selection.axes.find('t');
  if (time == std::string::npos) return 1;
  return io::detail::parse_range(io::detail::ranges_of(selection.slice, selection.axes)[time], io::limits::samples,
                                 selection.slice)
      .step;
}

}  // namespace

std::string model_file_of(const std::string& run) {
  return std::filesystem::is_directory(run) ? RunFolder(run).model().string() : run;
}

Option run_operand(std::string& run) { return path("RUN", "", run, "The folder of a run, or its model.safetensors"); }

Option tile_option(std::vector<Index>& tile) {
  return sizes("tile", "128,128,128", tile, "Work in overlapping tiles of this size. Default: where a field is large");
}

std::optional<Extent> tile_for(const nn::TrainedModel& model, std::vector<Index> tile) {
  const int dimensions = model.network->architecture().dimensions;
  if (tile.empty()) return std::nullopt;
  if (tile.size() == 1) tile.resize(dimensions, tile[0]);
  require(std::ssize(tile) == dimensions, "--tile needs one size, or one for each of the {} space axes.", dimensions);
  return extent_from(tile);
}

Words files_read(const std::string& run, const io::Dataset& data) {
  Words files = io::detail::find_files(data.selection().paths);
  std::ranges::copy(files_of(data), std::back_inserter(files));
  files.push_back(model_file_of(run));
  return files;
}

nn::TrainedModel load_model(const std::string& run, Device device, nn::Precision precision, const dist::Group& group) {
  return group.agree_on([&] {
    require(std::filesystem::exists(run), "There is no run at {}. Name the --out of whorl train.", run);
    require(std::filesystem::exists(model_file_of(run)), "{} holds no model.safetensors. Has it been trained?", run);
    const std::string file = model_file_of(run);
    if (!io::detail::InputFile(file).head(4).ends_with("HDF")) return nn::TrainedModel::load(file, device, precision);
    const std::string weights = embedded_model(file);
    require(!weights.empty(), "{} holds no model. Name the run's folder first, or encode with --embed-model.", file);
    return nn::TrainedModel::from(io::parse_safetensors(weights, file), file, device, precision);
  });
}

io::Dataset open_for(const nn::TrainedModel& model, const io::Selection& selection, const dist::Group& group) {
  const Listings files = list_together(selection.paths, group);
  io::Dataset data =
      group.agree_on([&] { return with_coordinates_of(model.reading, open_like(selection, model, files), files); });
  if (!selection.axes.empty()) warn_of_overridden_axes(data, group);
  if (selection.slice.empty() && !data.selection().slice.empty()) {
    say(group,
        fmt::format("Reading with the run's --slice {}. Give --slice : to read everything.", data.selection().slice));
  }
  const nn::Architecture& architecture = model.network->architecture();
  if (architecture.task.kind == io::Task::Kind::next_step && !selection.slice.empty() &&
      time_step_of(data.selection()) != time_step_of(model.reading)) {
    say(group, fmt::format("Warning: this --slice steps through time by {}, but the run's did by {}.",
                           time_step_of(data.selection()), time_step_of(model.reading)));
  }
  require(data.dimensions() == architecture.dimensions && data.channels().size() == model.channels.size(),
          "{} gives {}, but the model takes {} space axes and the channels {}. Check --fields and --axes.",
          data.file_of(0), describe(data), architecture.dimensions, fmt::join(model.channels, ", "));
  require(data.channels() == model.channels || !std::ranges::is_permutation(data.channels(), model.channels),
          "--fields gives the channels {}, but the model takes them in the order {}.", fmt::join(data.channels(), ", "),
          fmt::join(model.channels, ", "));
  require_order(model.space_letters, data);
  return data;
}

}  // namespace whorl::workflows
