#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/select/array_finder.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/select/fields.h>

#include <algorithm>
#include <map>
#include <set>

namespace whorl::io::detail {
namespace {

using Arrays = std::vector<const Array*>;
using Names = std::vector<std::string>;

constexpr const char* digits = "0123456789";

std::string list_contents(const Listing& file) {
  Names entries;
  for (const Array& array : file.arrays) {
    if (!array.shape.empty()) entries.push_back(array.path.substr(1) + " " + format_shape(array.shape));
  }
  return entries.empty() ? "none" : list_some(entries, 12);
}

/// The i-th match of one field goes with the i-th of another. Two fields that share one place must therefore
/// share all, or a gap would pair different snapshots.
void require_same_places(const Arrays& a, const Arrays& b, const std::string& field_a, const std::string& field_b,
                         std::string (*place_of)(const Array&)) {
  std::map<std::string, std::pair<int, int>> counts;
  for (const Array* array : a) ++counts[place_of(*array)].first;
  for (const Array* array : b) ++counts[place_of(*array)].second;
  const auto shared = [](const auto& entry) { return entry.second.first > 0 && entry.second.second > 0; };
  if (std::ranges::none_of(counts, shared)) return;
  for (const auto& [place, count] : counts) {
    require(count.first == count.second,
            "{} has {} of the field {} but {} of {}. Every sample needs all of {}; narrow {} or {}.", place,
            count.first, field_a, count.second, field_b, "fields"_option, "data"_option, "fields"_option);
  }
}

/// The numbers in its file's path and its own.
Names numbers_in(const Array* array) {
  const std::string text = array->file + array->path;
  Names numbers;
  for (std::size_t end = 0, start = 0; (start = text.find_first_of(digits, end)) != std::string::npos;) {
    end = std::min(text.find_first_not_of(digits, start), text.size());
    start = std::min(text.find_first_not_of('0', start), end - 1);
    numbers.push_back(text.substr(start, end - start));
  }
  return numbers;
}

/// For each array, those of its numbers that are not the same in all. None if the names have no common pattern.
std::vector<Names> counters_of(const Arrays& arrays) {
  std::vector<Names> all(arrays.size());
  std::ranges::transform(arrays, all.begin(), numbers_in);
  if (all.empty() || std::ranges::any_of(all, [&](const Names& numbers) { return numbers.size() != all[0].size(); }))
    return {};
  for (auto place = std::ssize(all[0]); place-- > 0;) {
    if (std::ranges::any_of(all, [&](const Names& numbers) { return numbers[place] != all[0][place]; })) continue;
    for (Names& numbers : all) numbers.erase(numbers.begin() + place);
  }
  return all;
}

/// Fields are paired by their order, which a missing snapshot of each would shift unseen.
void require_same_numbers(const Arrays& a, const Arrays& b) {
  const std::vector<Names> in_a = counters_of(a);
  const std::vector<Names> in_b = counters_of(b);
  for (std::size_t i = 0; i < std::min(in_a.size(), in_b.size()); ++i) {
    if (in_a[i].size() != in_b[i].size() || in_a[i] == in_b[i]) continue;
    fail<InputError>(
        "{} would be joined with {}, whose number differs. Restore what is missing, number the pairs alike, or narrow "
        "{}.",
        a[i]->title(), b[i]->title(), "data"_option);
  }
}

void require_pairs(const Arrays& a, const Arrays& b, const std::string& field_a, const std::string& field_b) {
  require_same_places(a, b, field_a, field_b, [](const Array& array) { return array.file; });
  require_same_places(a, b, field_a, field_b,
                      [](const Array& array) { return fmt::format("The group {}/ in {}", array.group(), array.file); });
  require_same_numbers(a, b);
  if (a.size() == b.size()) return;
  fail<InputError>(
      "The field {} matches {} data sets but {} matches {}, so {} has no partner. Every sample needs all of {}; check "
      "{}.",
      field_a, a.size(), field_b, b.size(), (a.size() > b.size() ? a : b).back()->title(), "fields"_option,
      "data"_option);
}

/// A field without a group means the snapshots, and not /mean/u beside them.
void drop_statistics(const std::string& field, Arrays& arrays, Names& passed_over) {
  const auto is_statistic = [](const Array* array) {
    return names_statistics(array->group()) || array->group().ends_with("/std");
  };
  if (field.find('/') != std::string::npos || std::ranges::all_of(arrays, is_statistic)) return;
  for (const Array* array : arrays) {
    if (is_statistic(array)) passed_over.push_back(array->title());
  }
  std::erase_if(arrays, is_statistic);
}

}  // namespace

std::vector<FieldSet> match_fields(const std::vector<Listing>& files, const Selection& selection, Names& passed_over) {
  const Names& fields = selection.fields;
  std::set<std::string> distinct;
  for (const std::string& field : fields) {
    require(!field.empty(), "{} has an empty name. Write it as in {} u,v,w.", "fields"_option, "fields"_option);
    require(distinct.insert(field).second, "{} names {} twice.", "fields"_option, field);
  }
  std::vector<Arrays> found(fields.size());
  for (const Listing& listing : files) {
    const ArrayFinder finder(listing);
    bool is_used = false;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const Arrays matches = finder.readable_matches(fields[i]);
      found[i].insert(found[i].end(), matches.begin(), matches.end());
      is_used |= !matches.empty();
    }
    if (is_used) continue;
    fail<InputError>("{} has no field {}. Its numeric data sets are: {}. Check {}{}.", listing.file,
                     fmt::join(fields, " or "), list_contents(listing), "fields"_option,
                     files.size() > 1 ? ", or leave the file out of " + to_string("data"_option) : "");
  }
  // Each field is checked against the first, and against the first that starts in the same file.
  std::map<std::string, std::size_t> first_in_file;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (found[i].empty()) {
      fail<InputError>("{} has no field {}. Its numeric data sets are: {}. Check {}.", files.front().file, fields[i],
                       list_contents(files.front()), "fields"_option);
    }
    if (selection.joining == Joining::series) drop_statistics(fields[i], found[i], passed_over);
    for (const std::size_t j :
         std::set{std::size_t{0}, first_in_file.try_emplace(found[i].front()->file, i).first->second}) {
      if (j < i) require_pairs(found[j], found[i], fields[j], fields[i]);
    }
  }

  std::vector<FieldSet> sets(found.front().size());
  for (const Arrays& arrays : found) {
    for (std::size_t i = 0; i < sets.size(); ++i) sets[i].push_back(arrays[i]);
  }
  return sets;
}

}  // namespace whorl::io::detail
