#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/agreement.h>
#include <whorl/io/select/arrangement.h>
#include <whorl/io/select/coordinates.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/select/fields.h>
#include <whorl/io/select/series.h>
#include <whorl/io/select/times.h>
#include <whorl/io/support/shell_word.h>

#include <algorithm>
#include <set>

namespace whorl::io::detail {
namespace {

std::string fields_flag(const Selection& selection) {
  return fmt::format("{} {} ", "fields"_option, shell_word(fmt::to_string(fmt::join(selection.fields, ","))));
}

/// Merges the axes that the arrays state. If they state none or disagree, returns "" when axes were given, else throws.
std::string described_axes(const std::vector<FieldSet>& sets, const Selection& given) {
  const Array& first = *sets.front().front();
  std::string letters = first.axes;
  for (const FieldSet& arrays : sets) {
    for (const Array* array : arrays) {
      if (array->axes != letters) letters = merge_axes(letters, array->axes);
      if (!letters.empty() && !array->axes.empty()) continue;
      if (!given.axes.empty()) return {};
      if (array->axes.empty()) ask_for_axes(*array, fields_flag(given));
      fail<InputError>("{} has the axes {}, but {} has {}. Check {} and {}.", first.title(), first.axes, array->title(),
                       array->axes, "data"_option, "fields"_option);
    }
  }
  return letters;
}

/// Where a solver has not finished, ends all fields with the last step that each of them and the times have.
std::vector<Array> with_whole_steps(const FieldSet& set, const Listing& file, const std::string& letters) {
  std::vector<Array> arrays;
  for (const Array* array : set) arrays.push_back(*array);
  const auto is_whole = [](const Array& array) { return array.completeness == Completeness::whole; };
  if (std::ranges::all_of(arrays, is_whole) || role_of(letters[0]) != Role::sample) return arrays;
  const auto has_steps = [&](const Array& array) {
    return array.axes.empty() || role_of(array.axes[0]) == Role::sample;
  };
  Index steps = std::numeric_limits<Index>::max();
  for (const Array& array : arrays) steps = has_steps(array) ? std::min(steps, array.shape[0]) : steps;
  const TimeList* times = letters[0] == 't' ? times_along(arrays.front(), 0, file) : nullptr;
  if (times != nullptr && !times->values.empty()) steps = std::min(steps, std::ssize(times->values));
  for (Array& array : arrays) {
    if (!has_steps(array)) continue;
    array.shape[0] = steps;
    array.completeness = std::max(array.completeness, Completeness::cut_short);
  }
  return arrays;
}

class Arranger {
 public:
  Arranger(std::vector<Listing> files, Selection& selection)
      : selection_(selection), has_given_axes_(!selection.axes.empty()) {
    if (has_given_axes_) check_axes(selection.axes);
    DataFiles sorted = DataFiles::of(std::move(files), selection);
    files_ = std::move(sorted.kept);
    for (const Listing& file : files_) by_name_[file.file] = &file;
    if (selection.fields.empty()) selection.fields = default_fields(files_, selection.axes);
    sets_ = match_fields(files_, selection, sorted.passed_over);
    if (!sorted.passed_over.empty()) {
      note(
          "Not read, since their names or contents suggest restarts, statistics or other fields: {}. To read one, name "
          "it in {} or {}.",
          list_some(sorted.passed_over, 5), "data"_option, "fields"_option);
    }
    described_ = described_axes(sets_, selection);
    if (!has_given_axes_) selection.axes = described_;
  }

  Arrangement arrange() && {
    // A range with a step runs through whole series, so it waits until those are known.
    std::vector<std::string> ranges = ranges_of(selection_.slice, selection_.axes);
    const std::size_t time = selection_.axes.find('t');
    const bool steps_in_time =
        time != std::string::npos && std::ranges::count(ranges[time], ':') == 2 && !ranges[time].ends_with(':');
    const std::string time_range = steps_in_time ? std::exchange(ranges[time], std::string(1, ':')) : "";

    std::vector<Block>& blocks = result_.blocks;
    blocks.reserve(sets_.size());
    auto file = files_.begin();
    for (std::span<const FieldSet> rest = sets_; !rest.empty();) {
      file = std::ranges::find(file, files_.end(), rest.front().front()->file, &Listing::file);
      const auto end = std::ranges::find_if(rest, [&](const FieldSet& set) { return set.front()->file != file->file; });
      add_blocks({rest.begin(), end}, *file, ranges);
      rest = {end, rest.end()};
    }
    sets_.clear();
    files_.clear();
    note_what_is_missing();
    if (!has_given_axes_ && blocks.front().array().has_guessed_axes) check_guessed_axes(blocks.front());
    if (selection_.joining == Joining::series) require_same_directions(blocks);
    if (std::string units = describe_other_units(blocks); !units.empty()) result_.notes.push_back(std::move(units));
    join_series(blocks, selection_, result_.notes);
    if (steps_in_time) slice_series(blocks, time_range, selection_);
    return std::move(result_);
  }

 private:
  template <class... Args>
  void note(fmt::format_string<Args...> sentence, Args&&... args) {
    result_.notes.push_back(fmt::format(sentence, std::forward<Args>(args)...));
  }

  void add_blocks(std::span<const FieldSet> sets, const Listing& file, const std::vector<std::string>& ranges) {
    CoordinateFinder coordinates(file, selection_.coordinates);
    finders_.clear();
    for (Index place = 0; place < std::ssize(sets); ++place) {
      Block& block = result_.blocks.emplace_back(with_whole_steps(sets[place], file, selection_.axes), selection_,
                                                 ranges, described_);
      block.require_like(result_.blocks.front());
      block.times = times_of_block(block, file, place, std::ssize(sets));
      coordinates.find(block);
      check_fields_of_other_files(block, place, std::ssize(sets));
    }
  }

  void check_fields_of_other_files(const Block& block, Index place, Index blocks) {
    std::set<std::string> seen{block.array().file};
    for (const Field& field : block.fields) {
      if (!seen.insert(field.array.file).second) continue;
      const Listing& file = *by_name_.at(field.array.file);
      Block own = block;
      own.fields = {field};
      own.coordinates = {};
      own.times = times_of_block(own, file, place, blocks);
      finders_.try_emplace(file.file, file, selection_.coordinates).first->second.find(own);
      require_same_times_and_places(block, own);
    }
  }

  void note_what_is_missing() {
    const std::vector<Block>& blocks = result_.blocks;
    const auto unfinished = std::ranges::find_if(
        blocks, [](const Block& block) { return block.array().completeness != Completeness::whole; });
    if (unfinished != blocks.end()) {
      const Array& array = unfinished->array();
      note("{} {}, so it is read as far as it is whole: {}.", array.title(),
           array.completeness == Completeness::growing ? "is still being written"
                                                       : "has a source that lags behind the others",
           format_shape(array.shape));
    }
    const auto timeless = std::ranges::find_if(blocks, [](const Block& block) { return !block.times.defect.empty(); });
    if (timeless != blocks.end()) note("The files' times are not used. {}", timeless->times.defect);
  }

  /// Axes of one length cannot be told apart by their coordinates. That changes no position if those are equal too.
  void check_guessed_axes(const Block& block) {
    const Coordinates lines = read_coordinates(block, selection_.coordinates);
    const std::string doubt =
        fmt::format("{} has space axes of one length, and does not say which is which.", block.array().title());
    for (const auto& [a, b] : {std::pair(0, 1), {0, 2}, {1, 2}}) {
      require(lines[a].size() != lines[b].size() || lines[a] == lines[b],
              "{} Their coordinates differ, so give their order, as in {} {}.", doubt, "axes"_option, selection_.axes);
    }
    note("{} They are read as {} {}. If they are stored in another order, give that.", doubt, "axes"_option,
         selection_.axes);
  }

  Selection& selection_;
  bool has_given_axes_;
  std::vector<Listing> files_;
  std::map<std::string, const Listing*> by_name_;
  std::map<std::string, CoordinateFinder> finders_;  // for the other files of the blocks that are being added
  std::vector<FieldSet> sets_;
  std::string described_;
  Arrangement result_;
};

}  // namespace

Arrangement Arrangement::of(std::vector<Listing> files, Selection& selection) {
  return Arranger(std::move(files), selection).arrange();
}

}  // namespace whorl::io::detail
