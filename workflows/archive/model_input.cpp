#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/select/space_axes.h>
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
  return selection;
}

/// The listings of a selection's files.
struct ListedFiles {
  Listings all;
  io::detail::Listing first;  ///< Of those that hold samples.
};

/// Returns the selection with the training's raw layout wherever it gives none of its own, and its files.
std::pair<io::Selection, ListedFiles> list_for(const nn::TrainedModel& model, io::Selection selection,
                                               const dist::Group& group) {
  const io::RawLayout& trained = model.reading.raw;
  if (selection.raw.shape.empty()) selection.raw.shape = trained.shape;
  if (selection.raw.type.empty()) selection.raw.type = trained.type;
  if (selection.raw.order.empty()) selection.raw.order = trained.order;
  if (!selection.raw.offset) selection.raw.offset = trained.offset;
  ListedFiles files{.all = list_together(selection, group)};
  files.first = group.agree_on(
      [&] { return io::detail::DataFiles::of(files.all, completed(selection, model.reading)).kept.front(); });
  return {selection, std::move(files)};
}

/// Reopens the data with the run's names for the coordinates, if its files have such data sets that fit.
io::Dataset with_coordinates_of(const io::Selection& training, const io::Dataset& data, const ListedFiles& files,
                                const Context& context) {
  io::Selection selection = data.selection();
  if (!selection.coordinates.empty() || training.coordinates.empty()) return data;
  selection.coordinates = training.coordinates;
  try {
    return {selection, files.all};
  } catch (const InputError& error) {
    context.say(fmt::format("The run's coordinates are not used. {}", error.what()));
    return data;
  }
}

/// Files that `convert` or `decode` wrote have been sliced already, and name their own axes.
bool is_whorls_own(const io::detail::Listing& file) {
  if (file.format != io::detail::FileFormat::hdf5) return false;
  const auto attributes = io::read_text_attributes(file.file);
  return attributes.contains(io::detail::version_attribute) && attributes.contains("channels");
}

/// Whether the training's slice is meaningless for these files, because Whorl wrote them from other files.
bool is_sliced_already(const io::Selection& selection, const nn::TrainedModel& model, const ListedFiles& files) {
  return is_whorls_own(files.first) && selection.axes.empty() && model.reading.fields != Words{"fields"};
}

/// Fills in all but the slice.
io::Selection like_training(io::Selection selection, const nn::TrainedModel& model, const ListedFiles& files) {
  selection.mask_invalid |= model.reading.mask_invalid;
  if (is_whorls_own(files.first) && selection.axes.empty()) {
    const bool has_fields = std::ranges::count(files.first.arrays, "/fields", &io::detail::Array::path) > 0;
    if (selection.fields.empty() && !has_fields) selection.fields = model.reading.fields;
    return has_fields && model.reading.fields == Words{"fields"} ? completed(selection, model.reading) : selection;
  }
  // A .npy or raw file's field is only its name: test.npy is read as train.npy was, but v_1.npy not as u_1.npy.
  if (files.first.is_one_array && selection.fields.empty() && model.reading.fields.size() == 1 &&
      (files.first.arrays.front().field() != model.reading.fields.front() ||
       files.first.arrays.front().name() == model.reading.fields.front()))
    selection.fields = {"*"};
  return completed(selection, model.reading);
}

/// Returns the selection's slice, with the training's ranges for the axes of one role where it leaves them whole.
/// A space axis takes the training's range only if the slice does not reach it, and ":" reaches all axes.
std::string slice_with(io::detail::Role role, const io::Selection& selection, const io::Selection& training) {
  const std::string& given = selection.slice;
  if (selection.axes != training.axes || training.slice.empty()) return given;
  const Words trained = io::detail::ranges_of(training.slice, training.axes);
  const Words asked = io::detail::ranges_of(given, selection.axes);
  std::size_t reached = given.empty() ? 0 : io::detail::split(given, ',').size();
  if (given == ":" || given.find("...") != std::string::npos) reached = asked.size();
  Words ranges = asked;
  for (std::size_t i = role == io::detail::Role::space ? reached : 0; i < ranges.size(); ++i) {
    if (io::detail::role_of(training.axes[i]) == role && asked[i] == ":") ranges[i] = trained[i];
  }
  return ranges == asked ? given : fmt::to_string(fmt::join(ranges, ","));
}

/// Takes the training's components, unless the files hold just the model's channels.
io::Dataset open_channels(io::Selection selection, const nn::TrainedModel& model, const ListedFiles& files) {
  const std::string components = slice_with(io::detail::Role::channel, selection, model.reading);
  // Only a file of Whorl's own knows whether its samples are times.
  if (is_whorls_own(files.first) && model.task().steps_in_time() && selection.fields == Words{"fields"} &&
      selection.axes == model.reading.axes)
    selection.axes.clear();
  io::Dataset data(selection, files.all);
  if (components == selection.slice || data.channels().size() == model.channels.size()) return data;
  selection.slice = components;
  return {selection, files.all};
}

/// A projection has the proportions of the training data's box built in.
void require_box_of_projection(const nn::TrainedModel& model, const io::Dataset& data) {
  const nn::Architecture& own = model.network->architecture();
  if (own.velocity.empty()) return;
  const std::string& periodic = model.application.periodic;
  require(periodic.empty() || std::ranges::is_permutation(periodic, data.space_letters()),
          "A model with {} takes only fields that are periodic along all axes.", "divergence-free"_option);
  for (const io::detail::Block& block : data.blocks()) {
    std::vector<double> stretches;
    for (int axis = 3 - own.dimensions; axis < 3; ++axis) {
      const std::vector<double>& at = data.coordinates(block.samples.first)[axis];
      if (at.size() < 2) continue;
      const double spacing = std::abs(at.back() - at.front()) / static_cast<double>(at.size() - 1);
      const nn::Period& known = model.periods[axis];
      stretches.push_back(known.length > 0 ? spacing * static_cast<double>(at.size()) / known.length : spacing);
    }
    require(stretches.empty() || std::ranges::max(stretches) < 1.001 * std::ranges::min(stretches),
            "The box of {} has other proportions than the training data's, so this model with {} would not remove its "
            "divergence.",
            block.array().file, "divergence-free"_option);
  }
}

io::Dataset open_checked(const nn::TrainedModel& model, const io::Selection& given, const ListedFiles& files,
                         bool keeps_region, const dist::Group& group, const Context& context) {
  io::Dataset data = group.agree_on([&] {
    io::Selection selection = like_training(given, model, files);
    if (keeps_region) selection.slice = slice_with(io::detail::Role::space, selection, model.reading);
    const io::Dataset opened = open_channels(selection, model, files);
    if (given.axes.empty() && !is_whorls_own(files.first)) require_own_axes(opened);
    return with_coordinates_of(model.reading, opened, files, context);
  });
  if (!given.axes.empty()) warn_of_overridden_axes(data, context);
  say_notes(data, context);
  if (data.selection().slice != given.slice) {
    context.say(fmt::format("Reading with {0} {1}, for the {2} that the run was trained on.{3}", "slice"_option,
                            data.selection().slice, keeps_region ? "components and cells" : "components",
                            keeps_region ? fmt::format(" Give {} : to read every cell.", "slice"_option) : ""));
  }
  const nn::Architecture& architecture = model.network->architecture();
  require(data.dimensions() == architecture.dimensions && data.channels().size() == model.channels.size(),
          "{} gives {}, but the model takes {} space axes and the channels {}. Check {} and {}.", data.file_of(0),
          describe(data), architecture.dimensions, fmt::join(model.channels, ", "), "fields"_option, "axes"_option);
  require(data.channels() == model.channels || !std::ranges::is_permutation(data.channels(), model.channels),
          "{} gives the channels {}, but the model takes them in the order {}.", "fields"_option,
          fmt::join(data.channels(), ", "), fmt::join(model.channels, ", "));
  require_order(model.space_letters, data);
  require_box_of_projection(model, data);
  if (const std::string& periodic = model.application.periodic; periodic != "none")
    io::declared_axes("periodic"_option, periodic, data);
  return data;
}

/// Returns the step that a slice states along its axis t, if it states one.
std::optional<Index> stated_time_step(const io::Selection& selection) {
  const std::size_t time = selection.axes.find('t');
  if (time == std::string::npos) return std::nullopt;
  const Words parts = io::detail::split(io::detail::ranges_of(selection.slice, selection.axes)[time], ':');
  if (parts.size() < 3 || parts.back().empty()) return std::nullopt;
  return nn::time_step_of(selection);
}

/// Returns text such as "8 of 24 along t" for each axis that the slice cuts, from the first array in which it does.
Words cuts_in(const io::Dataset& data) {
  std::map<int, std::string> cuts;
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) {
      for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
        const auto& [role, letter, steps] = field.axes[axis];
        const Index stored = field.array.shape[axis];
        if (steps.count < stored && !cuts.contains(letter))
          cuts[letter] = fmt::format("{} of {} along {}", stored - steps.count, stored, block.letters[letter]);
      }
    }
  }
  Words texts;
  for (const auto& [letter, text] : cuts) texts.push_back(text);
  return texts;
}

}  // namespace

Option applied_periodic_option(std::string& axes) {
  return text("periodic", "xz|none", axes,
              "The space axes along which this data repeats. Default: those of the run that the data spans whole");
}

Option tile_option(std::vector<Index>& tile) {
  return sizes("tile", "128,128,128", tile, "Work in overlapping tiles of this size. Default: where a field is large");
}

std::optional<Extent> tile_for(int dimensions, std::vector<Index> tile) {
  if (tile.empty()) return std::nullopt;
  if (tile.size() == 1) tile.resize(dimensions, tile[0]);
  require(std::ssize(tile) == dimensions, "{} needs one size, or one for each of the {} space axes.", "tile"_option,
          dimensions);
  return extent_from(tile);
}

io::Dataset open_for(const nn::TrainedModel& model, const io::Selection& given, const dist::Group& group,
                     const Context& context) {
  const auto [selection, files] = list_for(model, given, group);
  if (selection.slice.empty() && !model.reading.slice.empty() && !is_sliced_already(selection, model, files)) {
    context.say(fmt::format(
        "The run was trained on {0} {1}. Without a {0} here, every sample and cell of its channels is read.",
        "slice"_option, model.reading.slice));
  }
  return open_checked(model, selection, files, /*keeps_region=*/false, group, context);
}

io::Dataset open_as_trained(nn::TrainedModel& model, const io::Selection& given, const dist::Group& group,
                            const Context& context) {
  const auto [selection, files] = list_for(model, given, group);
  io::Dataset data = open_checked(model, selection, files, /*keeps_region=*/true, group, context);
  if (!model.task().steps_in_time()) return data;

  const Index trained = nn::time_step_of(model.reading);
  if (const std::optional<Index> stated = stated_time_step(data.selection())) {
    if (*stated == trained) return data;
    context.say(fmt::format(
        "This {} steps through time by {}, and the run's did by {}, so these files are taken to hold {:.3g} times as "
        "many frames in the same time.",
        "slice"_option, *stated, trained, static_cast<double>(*stated) / static_cast<double>(trained)));
  } else if (trained > 1 && is_sliced_already(selection, model, files)) {
    context.say(fmt::format("The run's {} stepped through time by {}. This file is taken to have done so already.",
                            "slice"_option, trained));
  } else if (trained > 1) {
    model.application.time_step = trained;
    context.say(fmt::format(
        "One step of the model is {} stored time steps, as in its training. If these files hold only the frames that "
        "it steps through, give {} a step of 1 in time.",
        model.task().stride, "slice"_option));
  }
  return data;
}

Words left_out_by_slice(const io::Dataset& data) {
  const Words cuts = cuts_in(data);
  if (cuts.empty()) return {};
  return {fmt::format("The slice {} leaves out {}.", data.selection().slice, fmt::join(cuts, ", "))};
}

std::string describe_uneven_steps(const io::Dataset& data, const io::detail::Timeline& timeline) {
  return fmt::format("The times have {}, first before sample {} in {}. No window spans one.",
                     timeline.uneven_steps() > 1 ? fmt::format("{} gaps or uneven steps", timeline.uneven_steps())
                                                 : "a gap or an uneven step",
                     timeline.first_uneven_sample(), data.file_of(timeline.first_uneven_sample()));
}

Words left_out_of(const io::Dataset& data, const nn::TrainedModel& model) {
  Words sentences = left_out_by_slice(data);
  const io::TaskSpec task = model.task();
  if (!task.steps_in_time()) return sentences;
  const io::detail::Timeline timeline(data, 1);
  if (timeline.uneven_steps() > 0) sentences.push_back(describe_uneven_steps(data, timeline));
  const Index all = timeline.trajectories();
  if (const Index used = io::detail::Timeline(data, task.span()).trajectories(); used < all) {
    sentences.push_back(
        fmt::format("Left out: {} of {} trajectories, with fewer than the {} time steps of one example.", all - used,
                    all, task.span()));
  }
  return sentences;
}

}  // namespace whorl::workflows
