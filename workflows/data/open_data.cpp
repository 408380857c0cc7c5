#include <whorl/core/check.h>
#include <whorl/io/layouts/index.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/listings.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/support/extents.h>

#include <algorithm>
#include <set>

namespace whorl::workflows {
namespace {

Words find_together(const io::Selection& selection, const dist::Group& group) {
  std::string names;
  group.on_root([&] {
    for (const std::string& file : io::detail::files_named_by(selection)) names += file + '\0';
  });
  names = group.broadcast(names);
  Words files;
  for (std::size_t start = 0; start < names.size(); start += files.back().size() + 1) files.emplace_back(&names[start]);
  return files;
}

}  // namespace

Listings list_together(const io::Selection& selection, const dist::Group& group, const std::filesystem::path& index) {
  const Words files = find_together(selection, group);
  Listings mine = group.agree_on([&] {
    const Range part = group.shard().part_of(std::ssize(files));
    return io::detail::list_files(std::span(files).subspan(part.first, part.count), selection.raw,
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
  Listings files = list_together(selection, group);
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

std::optional<Extent> crop_for(const io::Dataset& data, std::vector<Index>& crop) {
  if (crop.empty()) return std::nullopt;
  if (crop.size() == 1) crop.assign(data.dimensions(), Index{crop[0]});
  require(std::ssize(crop) == data.dimensions(), "{} gives {} sizes, but the fields have {} space axes.", "crop"_option,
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
          "{} has the axes {}, but the training data was read as {}. Give {}, or bring both to one order with "
          "whorl convert.",
          field.array.title(), own, letters, "axes"_option);
    }
  }
}

void require_order(const std::string& letters, const io::Dataset& data) {
  require(
      data.space_letters() == letters || !std::ranges::is_permutation(data.space_letters(), letters),
      "The space axes of {0} are read as {1}, but the model sees them as {2}. Store the fields in that order, or if "
      "the order does not matter, call them {2} in {3}.",
      data.file_of(0), data.space_letters(), letters, "axes"_option);
}

void warn_of_overridden_axes(const io::Dataset& data, const Context& context) {
  const std::string& letters = data.selection().axes;
  // Any axis may be cut into samples, and a file may not know that its samples are times.
  const auto agrees = [](char own, char given) { return given == own || given == 'n' || (given == 't' && own == 'n'); };
  for (const io::detail::Block& block : data.blocks()) {
    for (const io::detail::Field& field : block.fields) {
      const std::string& own = field.array.axes;
      if (own.size() != letters.size() || std::ranges::equal(own, letters, agrees)) continue;
      context.say(fmt::format("Warning: by its file, {} has the axes {}. It is read with {} {} all the same.",
                              field.array.title(), own, "axes"_option, letters));
      return;
    }
  }
}

void say_notes(const io::Dataset& data, const Context& context) {
  for (const std::string& note : data.notes()) context.say("Note: " + note);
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
