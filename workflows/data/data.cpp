#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/loading/sample_order.h>
#include <whorl/io/select/block.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/support/output.h>

#include <algorithm>
#include <set>

namespace whorl::workflows {
namespace {

Words find_together(const Words& paths, const dist::Group& group) {
  std::string names;
  group.on_root([&] {
    for (const std::string& file : io::detail::find_files(paths)) names += file + '\0';
  });
  names = group.broadcast(names);
  Words files;
  for (std::size_t start = 0; start < names.size(); start += files.back().size() + 1) files.emplace_back(&names[start]);
  return files;
}

}  // namespace

OptionGroup data_options(io::Selection& selection) {
  return {
      "Data",
      {paths("data", selection.paths, "HDF5 or .npy files, folders or globs"),
       names("fields", "u,v,w", selection.fields, "The data sets that become channels"),
       text("axes", "tzyx", selection.axes, "A letter for each stored axis: t or n samples, c components, z y x space"),
       text("slice", ":,0:89,:", selection.slice, "NumPy-style ranges over the stored axes"),
       choice("files", selection.files, {"times", "trajectories"},
              "What successive files are, where time matters. Default: times, if they are numbered snapshots"),
       names("vector", "u:x,v:y", selection.vectors,
             "The axis along which each channel points, where names do not say"),
       names("coords", "x,y,z", selection.coordinates, "The data sets of the coordinates, where names do not say"),
       toggle("mask-invalid", selection.mask_invalid,
              "Leave out NaN, infinity, fill values and unwritten cells, instead of refusing them"),
       number("cache", "MIB", selection.cache_mib, Limits<Index>{1, 1 << 24},
              "For decompressed chunks, on each rank")}};
}

Option periodic_option(std::string& axes) {
  return text("periodic", "xz", axes, "The space axes along which the flow repeats");
}

Option stats_samples_option(std::optional<Index>& samples) {
  return number("stats-samples", "N", samples, Limits<Index>{1},
                "Measure so many samples, spread at random. Default: all, up to about 1 GiB");
}

Listings list_together(const Words& paths, const dist::Group& group, const std::filesystem::path& index) {
  const Words files = find_together(paths, group);
  Listings mine = group.agree_on([&] {
    const Range part = group.shard().part_of(std::ssize(files));
    return io::detail::list_files(std::span(files).subspan(part.first, part.count),
                                  index.empty() ? Listings() : io::detail::read_index(index));
  });
  if (group.size() == 1) return mine;
  Listings all;
  for (const std::string& part : group.all_gather(io::detail::to_index(std::exchange(mine, {})))) {
    std::ranges::move(io::detail::from_index(part), std::back_inserter(all));
  }
  return all;
}

io::Dataset open(const io::Selection& selection, const dist::Group& group) {
  Listings files = list_together(selection.paths, group);
  return group.agree_on([&] { return io::Dataset(selection, std::move(files)); });
}

std::vector<io::Moments> measure_together(const io::Dataset& data, const dist::Group& group,
                                          io::MeasureOptions survey) {
  survey.shard = group.shard();
  const auto parts = group.all_gather(group.agree_on([&] { return io::measure(data, survey); }));
  std::vector<io::Moments> channels(data.channels().size());
  for (std::size_t i = 0; i < parts.size(); ++i) channels[i % channels.size()].merge(parts[i]);
  return channels;
}

std::string describe(const io::Dataset& data) {
  return fmt::format("{} of {}{} with {} ({})", count_of(data.size(), "sample"),
                     data.has_one_extent() ? "" : "at least ",
                     whorl::to_string(data.smallest_extent(), data.dimensions()),
                     count_of(std::ssize(data.channels()), "channel"), fmt::join(data.channels(), ", "));
}

std::string describe(const io::Task& task) {
  switch (task.kind) {
    case io::Task::Kind::next_step:
      return fmt::format("the next frame from the last {}, at a stride of {}", task.history, task.stride);
    case io::Task::Kind::defilter:
      return fmt::format("the field from its copy under a Gaussian of {:g} cells", task.sigma);
    case io::Task::Kind::regress: return fmt::format("{} from the field", fmt::join(task.targets, ", "));
    default: return "the field from itself";
  }
}

std::string letters_of(const io::AxisSet& axes, const io::Dataset& data, const std::string& if_none) {
  std::string letters;
  for (int axis = 3 - data.dimensions(); axis < 3; ++axis) {
    if (axes[axis]) letters += data.space_letters()[axis + data.dimensions() - 3];
  }
  return letters.empty() ? if_none : letters;
}

std::optional<std::string> storage_warning(const io::Dataset& data, Index batch) {
  const io::detail::SampleOrder order(data, batch, 0);
  if (!order.outgrows_cache()) return std::nullopt;
  return fmt::format(
      "Up to {} samples are stored together, and they do not fit the cache, so training reads them many times over. "
      "Raise --cache, or train on the output of whorl convert.",
      order.largest_group());
}

std::optional<Extent> crop_for(const io::Dataset& data, std::vector<Index>& crop) {
  if (crop.empty()) return std::nullopt;
  if (crop.size() == 1) crop.assign(data.dimensions(), Index{crop[0]});
  require(std::ssize(crop) == data.dimensions(), "--crop gives {} sizes, but the fields have {} space axes.",
          crop.size(), data.dimensions());
  return extent_from(crop);
}

void require_own_axes(const io::Dataset& data) {
  const std::string& letters = data.selection().axes;
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) {
      const std::string& own = field.array.axes;
      if (!std::ranges::is_permutation(own, letters) ||
          std::ranges::equal(own, letters, {}, io::detail::role_of, io::detail::role_of))
        continue;
      fail<InputError>(
          "{} has the axes {}, but the training data was read as {}. Give --axes, or bring both to one order with "
          "whorl convert.",
          field.array.title(), own, letters);
    }
  }
}

void require_order(const std::string& letters, const io::Dataset& data) {
  require(
      data.space_letters() == letters || !std::ranges::is_permutation(data.space_letters(), letters),
      "The space axes of {0} are read as {1}, but the model sees them as {2}. Store the fields in that order, or if "
      "the order does not matter, call them {2} in --axes.",
      data.file_of(0), data.space_letters(), letters);
}

void warn_of_overridden_axes(const io::Dataset& data, const dist::Group& group) {
  const std::string& letters = data.selection().axes;
  // Any axis may be cut into samples, and a file may not know that its samples are times.
  const auto agrees = [](char own, char given) { return given == own || given == 'n' || (given == 't' && own == 'n'); };
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) {
      const std::string& own = field.array.axes;
      if (own.size() != letters.size() || std::ranges::equal(own, letters, agrees)) continue;
      say(group, fmt::format("Warning: by its file, {} has the axes {}. It is read with --axes {} all the same.",
                             field.array.title(), own, letters));
      return;
    }
  }
}

io::Coordinates common_coordinates(const io::Dataset& data) {
  io::Coordinates common = data.coordinates(0);
  for (const io::detail::Block& block : data.blocks().subspan(1)) {
    if (common == io::Coordinates()) break;
    const io::Coordinates& own = data.coordinates(block.samples.first - data.range().first);
    for (int axis = 0; axis < 3; ++axis) {
      if (own[axis] != common[axis]) common[axis].clear();
    }
  }
  return common;
}

Words files_of(const io::Dataset& data) {
  std::set<std::string> files;
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) {
      files.insert(field.array.file);
      files.insert(field.array.sources.begin(), field.array.sources.end());
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace whorl::workflows
