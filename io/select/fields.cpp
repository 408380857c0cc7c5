#include <fmt/ranges.h>
#include <fnmatch.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/select/fields.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <numeric>
#include <set>

namespace whorl::io::detail {
namespace {

using Arrays = std::vector<Array>;
using Names = std::vector<std::string>;

constexpr std::size_t most_shown = 12;
constexpr const char* digits = "0123456789";

std::string join_some(const Names& items, std::string_view separator) {
  const auto shown = static_cast<std::ptrdiff_t>(std::min(most_shown, items.size()));
  const std::string text = fmt::format("{}", fmt::join(items.begin(), items.begin() + shown, separator));
  return shown == std::ssize(items) ? text : fmt::format("{} and {} more", text, std::ssize(items) - shown);
}

std::string list_contents(const Arrays& arrays) {
  Names entries;
  for (const Array& array : arrays) {
    if (!array.shape.empty()) entries.push_back(array.path.substr(1) + " " + format_shape(array.shape));
  }
  return entries.empty() ? "none" : join_some(entries, ", ");
}

/// A field matches the end of a path, whole names at a time. With a leading slash it must match all of it.
bool matches(const std::string& field, const std::string& path) {
  const auto matches_from = [&](std::size_t at) {
    return field == &path[at] || fnmatch(field.c_str(), &path[at], FNM_PATHNAME) == 0;
  };
  if (field.starts_with('/')) return matches_from(0);
  for (std::size_t slash = 0; slash != std::string::npos; slash = path.find('/', slash + 1)) {
    if (matches_from(slash + 1)) return true;
  }
  return false;
}

bool matches(const std::string& field, const Array& array) {
  return field == array.series || matches(field, array.path);
}

Arrays find_matches(const std::string& field, const Arrays& arrays) {
  Arrays found;
  std::ranges::copy_if(arrays, std::back_inserter(found), [&](const Array& a) { return matches(field, a); });
  // A soft link beside what it points to would give the same samples twice.
  if (!std::ranges::all_of(found, &Array::soft_link)) std::erase_if(found, std::mem_fn(&Array::soft_link));
  for (const Array& array : found) require(array.defect.empty(), "Cannot read {}: {}.", array.title(), array.defect);
  for (const Array& array : arrays) {
    // Passing over a lost group could drop a trajectory without a word.
    require(!array.lost || field.starts_with('/'),
            "Cannot look for the field {} below {}: {}. Restore it, or give {} as paths that start with /.", field,
            array.title(), array.defect, "fields"_option);
  }
  return found;
}

/// The i-th match of one field goes with the i-th of another. Two fields that share one place must therefore
/// share all, or a gap would pair different snapshots.
void require_same_places(const Arrays& a, const Arrays& b, const std::string& field_a, const std::string& field_b,
                         std::string (*place_of)(const Array&)) {
  std::map<std::string, std::pair<int, int>> counts;
  for (const Array& array : a) ++counts[place_of(array)].first;
  for (const Array& array : b) ++counts[place_of(array)].second;
  const auto shared = [](const auto& entry) { return entry.second.first > 0 && entry.second.second > 0; };
  if (std::ranges::none_of(counts, shared)) return;
  for (const auto& [place, count] : counts) {
    require(count.first == count.second,
            "{} has {} of the field {} but {} of {}. Every sample needs all of {}; narrow {} or {}.", place,
            count.first, field_a, count.second, field_b, "fields"_option, "data"_option, "fields"_option);
  }
}

/// The numbers in its file's path and its own.
Names numbers_in(const Array& array) {
  const std::string text = array.file + array.path;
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
        a[i].title(), b[i].title(), "data"_option);
  }
}

void require_pairs(const Arrays& a, const Arrays& b, const std::string& field_a, const std::string& field_b) {
  require_same_places(a, b, field_a, field_b, [](const Array& array) { return array.file; });
  require_same_places(a, b, field_a, field_b,
                      [](const Array& array) { return fmt::format("The group {}/ in {}", array.group(), array.file); });
  require(a.size() == b.size(),
          "The field {} matches {} data sets but {} matches {}. Every sample needs all of {}; check {}.", field_a,
          a.size(), field_b, b.size(), "fields"_option, "data"_option);
  require_same_numbers(a, b);
}

double count_values(const Array& array) {
  return std::accumulate(array.shape.begin(), array.shape.end(), 1.0,
                         [](double product, Index size) { return product * static_cast<double>(size); });
}

bool contains(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

Names names_with_shape(const Arrays& arrays, const std::vector<Index>& shape) {
  Names names;
  for (const Array& array : arrays) {
    if (array.shape == shape && !contains(names, array.field())) names.push_back(array.field());
  }
  return names;
}

/// The globs that cover several names which differ only in a final number: snapshots, or else components.
Names numbered_series(const Names& names) {
  std::map<std::string, int> counts;
  for (const std::string& name : names) {
    const std::size_t stem = name.find_last_not_of("0123456789.") + 1;
    if (stem < name.size()) ++counts[name.substr(0, stem) + "[0-9]*"];
  }
  Names globs;
  for (const auto& [glob, count] : counts) {
    if (count > 1) globs.push_back(glob);
  }
  return globs;
}

/// Returns a suggestion for each way to read the file, starting with the largest shape.
Names list_choices(const Arrays& arrays, const Array& largest) {
  Names choices;
  const auto offer = [&](const Array& array) {
    const Names names = names_with_shape(arrays, array.shape);
    const std::string shape = format_shape(array.shape);
    if (const Names series = numbered_series(names); !series.empty()) {
      choices.push_back(
          fmt::format("{} '{}' for numbered samples of shape {}", "fields"_option, fmt::join(series, ","), shape));
    }
    choices.push_back(fmt::format("{} {} for the shape {}", "fields"_option, join_some(names, ","), shape));
  };
  offer(largest);
  const Names chosen = names_with_shape(arrays, largest.shape);
  std::set<std::vector<Index>> offered;
  for (const Array& array : arrays) {
    // Coordinates have fewer axes and fewer values than the fields.
    const bool rival = array.shape.size() >= largest.shape.size() || count_values(array) == count_values(largest);
    if (rival && !contains(chosen, array.field()) && offered.insert(array.shape).second) offer(array);
  }
  return choices;
}

/// Each array by its grid, which is its shape without the components, where it or `letters` says which those are. Of
/// those that say so themselves, the ones on a lesser grid are left out: a constant forcing, a slice, an integral.
Arrays on_their_grids(Arrays arrays, const std::string& letters) {
  for (Array& array : arrays) {
    const std::string& axes = array.axes.empty() && array.shape.size() == letters.size() ? letters : array.axes;
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      if (axes[axis] == 'c') array.shape.erase(array.shape.begin() + static_cast<Index>(axis));
    }
  }
  const auto long_axes = [](const Array& array) {
    return std::pair(std::ranges::count_if(array.shape, [](Index size) { return size > 1; }), array.shape.size());
  };
  const auto fullest = long_axes(*std::ranges::max_element(arrays, {}, long_axes));
  std::erase_if(arrays, [&](const Array& array) { return !array.axes.empty() && long_axes(array) < fullest; });
  return arrays;
}

Names fields_of(const Listing& file, const std::string& letters) {
  Arrays arrays = file.arrays;
  std::erase_if(arrays, [](const Array& array) { return array.shape.empty() || array.soft_link; });
  require(!arrays.empty(), "{} holds no array of real numbers.", file.file);
  const auto leave_out = [&](const auto& unwanted) {
    if (!std::ranges::all_of(arrays, unwanted)) std::erase_if(arrays, unwanted);
  };
  const auto rank = static_cast<Index>(letters.size());
  const Index scalar_rank = rank - std::ranges::count(letters, 'c');
  leave_out([](const Array& array) { return array.ancillary; });
  leave_out([&](const Array& array) {
    return rank > 0 && array.axes.empty() && std::ssize(array.shape) != rank && std::ssize(array.shape) != scalar_rank;
  });
  arrays = on_their_grids(arrays, letters);

  const Array& largest = *std::ranges::max_element(arrays, {}, count_values);
  const Names choices = list_choices(arrays, largest);
  require(choices.size() == 1, "{} can be read in several ways. Choose one:\n  {}", file.file,
          join_some(choices, "\n  "));

  Names fields = names_with_shape(arrays, largest.shape);
  for (std::string& field : fields) {
    // The bare name would take in a namesake of another kind, such as /mean/u beside /u.
    Arrays namesakes = find_matches(field, file.arrays);
    const auto removed = std::erase_if(namesakes, [&](const Array& namesake) {
      const auto chosen = std::ranges::find(arrays, namesake.path, &Array::path);
      return chosen == arrays.end() || chosen->shape.size() != largest.shape.size();
    });
    if (removed > 0 && namesakes.size() == 1) field = namesakes.front().path;
  }
  return fields;
}

}  // namespace

std::vector<Listing> without_parts(std::vector<Listing> files) {
  const auto place_of = [](const std::string& file) { return std::filesystem::absolute(file).lexically_normal(); };
  std::map<std::filesystem::path, double> values_built_on;
  for (const Listing& file : files) {
    for (const Array& array : file.arrays) {
      for (const std::string& source : array.sources) {
        values_built_on[place_of(source)] +=
            array.storage == Storage::flexi ? limits::array_values : count_values(array);
      }
    }
  }
  // A file of which only a little is used elsewhere is still data of its own.
  const auto is_part = [&](const Listing& file) {
    const auto used = values_built_on.find(place_of(file.file));
    if (used == values_built_on.end()) return false;
    double values = 0;
    for (const Array& array : file.arrays) values += array.shape.size() > 1 ? count_values(array) : 0;
    return used->second >= values;
  };
  if (!values_built_on.empty() && !std::ranges::all_of(files, is_part)) std::erase_if(files, is_part);
  return files;
}

Names default_fields(const std::vector<Listing>& files, const std::string& letters) {
  Names fields;
  std::size_t most_arrays = 0;
  for (const Listing& file : files) {
    const auto is_known = [&](const Array& array) {
      return std::ranges::any_of(fields, [&](const std::string& field) { return matches(field, array); });
    };
    // A file with more arrays than any before may have a field that those lack, which must not go unseen.
    if (file.arrays.size() <= most_arrays && std::ranges::any_of(file.arrays, is_known)) continue;
    most_arrays = std::max(most_arrays, file.arrays.size());
    for (const std::string& field : fields_of(file, letters)) {
      if (std::ranges::none_of(find_matches(field, file.arrays), is_known)) fields.push_back(field);
    }
    require(std::ssize(fields) <= limits::channels,
            "The files hold more than {} fields, which is the limit. Choose some with {}.", limits::channels,
            "fields"_option);
    if (file.is_npy && fields.size() > most_shown) break;
  }
  // A .npy file has only its name to go by, which may be a variable's or a run's.
  require(!files.front().is_npy || fields.size() == 1,
          "The .npy files can be read in two ways. Choose one:\n  {} {} for a variable in each\n  {} '*' "
          "for further samples in each",
          "fields"_option, join_some(fields, ","), "fields"_option);
  return fields;
}

std::vector<FieldSet> match_fields(const std::vector<Listing>& files, const Names& fields) {
  for (const std::string& field : fields) {
    require(!field.empty(), "{} has an empty name. Write it as in {} u,v,w.", "fields"_option, "fields"_option);
    require(std::ranges::count(fields, field) == 1, "{} names {} twice.", "fields"_option, field);
  }
  std::vector<Arrays> found(fields.size());
  for (const Listing& listing : files) {
    const std::string& file = listing.file;
    const Arrays& arrays = listing.arrays;
    bool used = false;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      for (Array& array : find_matches(fields[i], arrays)) {
        found[i].push_back(std::move(array));
        used = true;
      }
    }
    if (used) continue;
    fail<InputError>("{} has no field {}. Its numeric data sets are: {}. Check {}{}.", file, fmt::join(fields, " or "),
                     list_contents(arrays), "fields"_option,
                     files.size() > 1 ? ", or leave the file out of " + to_string("data"_option) : "");
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (found[i].empty()) {
      fail<InputError>("{} has no field {}. Its numeric data sets are: {}. Check {}.", files.front().file, fields[i],
                       list_contents(files.front().arrays), "fields"_option);
    }
    for (std::size_t j = 0; j < i; ++j) require_pairs(found[j], found[i], fields[j], fields[i]);
  }

  std::vector<FieldSet> sets(found.front().size());
  for (Arrays& arrays : found) {
    for (std::size_t i = 0; i < sets.size(); ++i) sets[i].push_back(std::move(arrays[i]));
  }
  return sets;
}

}  // namespace whorl::io::detail
