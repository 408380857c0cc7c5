// The rules for files of no known origin.
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/conventions/conventions.h>
#include <whorl/io/layouts/names.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace whorl::io::detail {
namespace {

/// An axis is known if it has the length of a coordinate such as /x or /time, and all others are too.
void name_axes_by_length(std::vector<Array>& arrays) {
  std::map<char, Index> lengths;
  for (const Array& array : arrays) {
    const char letter = letter_for(array.name());
    if (array.shape.size() == 1 && letter != 0 && letter != 'c') lengths[letter] = array.shape[0];
  }
  for (Array& array : arrays) {
    if (array.shape.size() < 2 || describes_itself(array)) continue;
    std::map<char, Index> unused = lengths;
    std::string letters;
    bool is_tied = false;
    for (const Index size : array.shape) {
      // A solver that is still writing may be a step further with the times, or with the fields.
      const bool may_lag = letters.empty() && array.completeness != Completeness::whole && unused.contains('t') &&
                           std::abs(unused['t'] - size) <= 1;
      const auto fits = [&](const auto& coordinate) {
        return may_lag ? coordinate.first == 't' : coordinate.second == size;
      };
      const auto last_first = unused | std::views::reverse;
      const auto found = std::ranges::find_if(last_first, fits);
      // Space axes of one length are taken as z, y, x. Any others must be told apart.
      const bool has_rivals = std::ranges::count_if(lengths, fits) > 1;
      if (found == last_first.end() || (found->first < 'x' && has_rivals)) break;
      is_tied |=
          size > 1 && std::ranges::count_if(unused, [&](const auto& one) { return one.first >= 'x' && fits(one); }) > 1;
      letters += found->first;
      unused.erase(found->first);
    }
    // A snapshot's one time need not be an axis.
    const bool uses_all = std::ranges::all_of(unused, [](const auto& coordinate) { return coordinate.second == 1; });
    const bool agrees = std::ranges::equal(array.axes, letters,
                                           [](char own, char by_length) { return own == '?' || own == by_length; });
    if (!uses_all || letters.size() != array.shape.size()) continue;
    if (!agrees && std::ranges::count(array.axes, '?') > 0) continue;
    array.axes = letters;
    array.has_guessed_axes = is_tied;
  }
}

/// Whether a data set's name says only that it holds values, or at which step: "data", "0001" or "step_10".
bool is_anonymous(const Array& array) {
  static constexpr auto fillers = std::to_array<std::string_view>(
      {"data", "value", "values", "array", "t", "time", "step", "it", "iter", "snapshot", "frame"});
  const std::vector<std::string> words = words_in(array.name());
  if (words.empty()) return true;
  const bool is_numbered = !NumberedName(array.name()).numbers.empty();
  return words.size() == 1 && has_any_word(words[0], fillers) && (is_numbered || letter_for(words[0]) != 't');
}

/// /density/data and /energy/data are the fields "density" and "energy". /run1/data and /run2/data are samples.
void name_fields_after_groups(std::vector<Array>& arrays) {
  static constexpr auto sample_words = std::to_array<std::string_view>(
      {"train", "training", "test", "testing", "val", "valid", "validation", "case", "run", "sample", "sim",
       "simulation", "traj", "trajectory", "member", "step", "frame", "snapshot"});
  std::vector<std::pair<Array*, std::string>> anonymous;
  std::set<std::string> patterns;
  for (Array& array : arrays) {
    if (array.ancillary || array.shape.empty() || !array.series.empty() || !is_anonymous(array)) continue;
    const std::string group = array.group().substr(array.group().rfind('/') + 1);
    if (words_in(group).empty() || has_any_word(group, sample_words)) continue;
    anonymous.emplace_back(&array, group);
    patterns.insert(NumberedName(group).pattern);
  }
  if (patterns.size() < 2) return;
  for (auto& [array, group] : anonymous) array->series = std::move(group);
}

}  // namespace

void apply_general_rules(std::vector<Array>& arrays) {
  name_axes_by_length(arrays);
  for (Array& array : arrays) {
    for (const char* ending : {"_bnds", "_bounds", "_vertices"}) array.ancillary |= array.path.ends_with(ending);
  }
  name_fields_after_groups(arrays);
}

}  // namespace whorl::io::detail
