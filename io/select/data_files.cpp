#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/select/array_files.h>
#include <whorl/io/select/array_finder.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <filesystem>
#include <set>

namespace whorl::io::detail {
namespace {

namespace fs = std::filesystem;

fs::path place_of_file(const std::string& file) { return fs::absolute(file).lexically_normal(); }

/// Drops the files that only hold parts of other files' arrays, such as the sources of a virtual data set.
void drop_parts(std::vector<Listing>& files) {
  std::map<fs::path, double> values_built_on;
  for (const Listing& file : files) {
    for (const Array& array : file.arrays) {
      const bool takes_all = array.storage == Storage::flexi || array.completeness != Completeness::whole;
      for (const std::string& source : array.sources)
        values_built_on[place_of_file(source)] += takes_all ? limits::array_values : array.values();
    }
  }
  // A file of which only a little is used elsewhere is still data of its own.
  const auto is_part = [&](const Listing& file) {
    const auto used = values_built_on.find(place_of_file(file.file));
    if (used == values_built_on.end()) return false;
    double values = 0;
    for (const Array& array : file.arrays) values += array.shape.size() > 1 ? array.values() : 0;
    return used->second >= values;
  };
  if (!values_built_on.empty() && !std::ranges::all_of(files, is_part)) std::erase_if(files, is_part);
}

/// A file, and those of its arrays that could become fields.
struct Candidate {
  Candidate(const Listing& listing, const std::vector<std::string>& fields)
      : file(&listing), pattern(NumberedName(fs::path(listing.file).filename().native()).pattern) {
    if (listing.is_one_array) pattern = listing.arrays.front().series + '#' + pattern;  // "u1_#" is not "u2_#"
    const ArrayFinder finder(listing);
    for (const std::string& field : fields) std::ranges::copy(finder.matches(field), std::back_inserter(arrays));
    for (const Array& array : listing.arrays) {
      if (fields.empty() && !array.ancillary && !array.shape.empty()) arrays.push_back(&array);
    }
    if (arrays.empty()) return;
    // Smaller arrays, such as coordinates, are in the other files too.
    const std::size_t rank = largest().shape.size();
    if (fields.empty())
      std::erase_if(arrays, [&](const Array* array) { return array->shape.size() < std::min<std::size_t>(rank, 2); });
  }

  const Array& largest() const { return **std::ranges::max_element(arrays, {}, &Array::values); }
  /// A lost group may have held fields.
  bool is_in_doubt() const { return !file->defect.empty() || std::ranges::any_of(file->arrays, &Array::lost); }

  const Listing* file;
  std::string pattern;  ///< Of its name. The files of one pattern are a *family*, such as a numbered series.
  std::vector<const Array*> arrays;
  bool has_telling_name = false;
};

/// `path` is what sets the file's path apart from the others'.
bool is_named_as_no_snapshot(const fs::path& path, const Listing& listing) {
  static constexpr auto others = std::to_array<std::string_view>({"baseflow", "error", "backup", "rst", "wrfrst"});
  const std::vector<std::string> words = words_in(path.stem());
  if (names_statistics(path) || has_any_word(path.filename(), others)) return true;
  if (!words.empty() && (words.back() == "mesh" || words.back() == "grid") &&
      NumberedName(path.stem().native()).numbers.empty())
    return true;
  // A restart with a series of times is no saved state, but the output of the run that followed. So is a "std" run.
  const bool is_a_series = std::ranges::any_of(
      listing.times, [](const auto& list) { return list.second.values.size() > 1 && list.first != "/TIME"; });
  return (std::ranges::count(words, "restart") > 0 || std::ranges::count(words, "std") > 0) && !is_a_series;
}

class FileSorter {
 public:
  FileSorter(const std::vector<Listing>& files, const Selection& selection) : selection_(selection) {
    for (const std::string& path : selection.paths) named_.insert((place_of_file(path) / "").parent_path());
    fs::path root = place_of_file(files.front().file).parent_path();
    for (const Listing& file : files) {
      candidates_.emplace_back(file, selection.fields);
      while (place_of_file(file.file).lexically_relative(root).native().starts_with("../")) root = root.parent_path();
    }
    for (Candidate& one : candidates_)
      one.has_telling_name = is_named_as_no_snapshot(place_of_file(one.file->file).lexically_relative(root), *one.file);
    // Where only such files hold fields, the user wants those.
    const auto has_fields = [](const Candidate& one) {
      return !one.has_telling_name && !one.arrays.empty() && one.largest().shape.size() > 1;
    };
    if (std::ranges::none_of(candidates_, has_fields)) {
      for (Candidate& one : candidates_) one.has_telling_name = false;
    }
  }

  /// Returns for each file whether it is passed over.
  std::vector<bool> sort() {
    find_main_family();
    std::vector<bool> verdicts;
    verdicts.reserve(candidates_.size());
    for (const Candidate& one : candidates_)
      verdicts.push_back(main_ != nullptr && !named_.contains(place_of_file(one.file->file)) && holds_no_samples(one));
    return verdicts;
  }

 private:
  /// The snapshots are the family with the most files, or else the most values.
  void find_main_family() {
    for (const Candidate& one : candidates_) {
      if (one.arrays.empty() || one.has_telling_name) continue;
      ++family_sizes_[one.pattern];
      extensions_.insert(extension_of(one));
    }
    const auto weight = [&](const Candidate& one) {
      return std::pair(family_sizes_[one.pattern], one.largest().values());
    };
    for (const Candidate& one : candidates_) {
      if (!one.arrays.empty() && !one.has_telling_name && (main_ == nullptr || weight(one) > weight(*main_)))
        main_ = &one;
    }
    for (const Candidate& one : candidates_) {
      if (main_ == nullptr || one.pattern != main_->pattern || one.has_telling_name) continue;
      for (const Array* array : one.arrays) {
        main_fields_.insert(array->field());
        main_paths_.insert(NumberedName(array->path).pattern);
      }
    }
  }

  /// Tells "ux001" from "README" too.
  static std::pair<std::string, bool> extension_of(const Candidate& one) {
    const fs::path pattern = NumberedName(fs::path(one.file->file).filename().native()).pattern;
    return {pattern.extension(), !pattern.has_extension() && pattern.native().find('#') != std::string::npos};
  }

  bool is_named_as_no_field(const Candidate& one) const {
    const auto may_match = [&](const std::string& field) {
      return field.find_first_of("*?[") != std::string::npos ||
             fs::path(one.file->file).filename().string().starts_with(field) || field == "array";
    };
    return !selection_.fields.empty() && std::ranges::none_of(selection_.fields, may_match);
  }

  bool holds_no_samples(const Candidate& one) const {
    const bool shares_a_path = std::ranges::any_of(
        one.arrays, [&](const Array* array) { return main_paths_.contains(NumberedName(array->path).pattern); });
    // An archive takes all that it can.
    if (one.has_telling_name) return selection_.joining == Joining::series || !shares_a_path;
    // With a raw layout, every file of a folder is listed, such as its logs.
    if (one.is_in_doubt())
      return !selection_.raw.shape.empty() && (!extensions_.contains(extension_of(one)) || is_named_as_no_field(one));
    if (one.arrays.empty()) return one.file->is_one_array || !family_sizes_.contains(one.pattern);
    if (one.pattern == main_->pattern || shares_a_path) return false;

    const Index main_size = family_sizes_.at(main_->pattern);
    const bool is_rare = 2 * family_sizes_.at(one.pattern) <= main_size;
    const bool shares_a_name =
        std::ranges::any_of(one.arrays, [&](const Array* array) { return main_fields_.contains(array->field()); });
    if (shares_a_name)
      return selection_.joining == Joining::series && is_rare && main_paths_.size() == main_fields_.size();
    if (!selection_.fields.empty() || (one.file->is_one_array && family_sizes_.at(one.pattern) > 1)) return false;
    const std::vector<Index>& shape = main_->largest().shape;
    const bool has_the_grid =
        std::ranges::any_of(one.arrays, [&](const Array* array) { return array->shape == shape; });
    const bool is_a_list = one.largest().shape.size() < std::min<std::size_t>(shape.size(), 2);
    return is_rare || is_a_list || (main_size > 1 && !has_the_grid && one.largest().shape.size() < shape.size());
  }

  const Selection& selection_;
  std::set<fs::path> named_;
  std::vector<Candidate> candidates_;
  std::map<std::string, Index> family_sizes_;  // of those that hold fields
  std::set<std::pair<std::string, bool>> extensions_;
  const Candidate* main_ = nullptr;
  std::set<std::string> main_fields_;
  std::set<std::string> main_paths_;  // as patterns
};

}  // namespace

DataFiles DataFiles::of(std::vector<Listing> files, const Selection& selection) {
  drop_parts(files);
  name_array_files(files, selection.fields);
  const std::vector<bool> is_passed_over = files.size() > 1 ? FileSorter(files, selection).sort() : std::vector{false};
  DataFiles sorted;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (is_passed_over[i]) {
      sorted.passed_over.push_back(files[i].file);
    } else {
      sorted.kept.push_back(std::move(files[i]));
    }
  }
  // Where no raw file fits, the largest is the one to complain of.
  const auto size_if_defective = [&](const Listing& file) -> Index {
    if (file.defect.empty()) return -1;
    return selection.raw.shape.empty() ? 0 : stamp_if_any(file.file).value_or(FileStamp()).bytes;
  };
  const Listing& worst = *std::ranges::max_element(sorted.kept, {}, size_if_defective);
  const bool may_be_no_field = !selection.raw.shape.empty() && selection.fields.empty() &&
                               std::ranges::any_of(sorted.kept, &Listing::is_one_array);
  require(worst.defect.empty(), "{}{}", worst.defect,
          may_be_no_field ? fmt::format(" If it is no field, name those that are in {}.", "fields"_option) : "");
  return sorted;
}

std::string list_some(const std::vector<std::string>& items, std::size_t most, std::string_view separator) {
  const auto shown = static_cast<std::ptrdiff_t>(std::min(most, items.size()));
  const std::string text = fmt::to_string(fmt::join(items.begin(), items.begin() + shown, separator));
  return shown == std::ssize(items) ? text : fmt::format("{} and {} more", text, std::ssize(items) - shown);
}

}  // namespace whorl::io::detail
