#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/select/array_finder.h>
#include <whorl/io/select/data_files.h>
#include <whorl/io/select/fields.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <set>
#include <unordered_set>

namespace whorl::io::detail {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t most_offered = 12;

/// An array with its grid, which is its shape without the components, where the array or the user says which those are.
struct OnGrid {
  const Array* array;
  std::vector<Index> grid;

  double cells() const { return Array{.shape = grid}.values(); }
};

/// A solver that has not finished may be a little further with some fields than with others.
void even_out_steps(std::vector<OnGrid>& arrays) {
  const auto is_unfinished = [](const OnGrid& one) {
    return one.array->completeness != Completeness::whole && !one.grid.empty();
  };
  if (std::ranges::none_of(arrays, is_unfinished)) return;
  const Index steps = std::ranges::max_element(arrays, {}, &OnGrid::cells)->grid.at(0);
  for (OnGrid& one : arrays) {
    if (is_unfinished(one) && std::abs(one.grid[0] - steps) <= 2 + steps / 10) one.grid[0] = steps;
  }
}

/// Of the arrays that name their axes, leaves out those on a lesser grid: a constant forcing, a slice, an integral.
std::vector<OnGrid> on_their_grids(const std::vector<const Array*>& arrays, const std::string& letters) {
  std::vector<OnGrid> placed;
  for (const Array* array : arrays) {
    const std::string& axes = array->axes.empty() && array->shape.size() == letters.size() ? letters : array->axes;
    std::vector<Index>& grid = placed.emplace_back(OnGrid{array, array->shape}).grid;
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      if (axes[axis] == 'c') grid.erase(grid.begin() + static_cast<Index>(axis));
    }
  }
  even_out_steps(placed);
  const auto long_axes = [](const OnGrid& one) {
    return std::pair(std::ranges::count_if(one.grid, [](Index size) { return size > 1; }), one.grid.size());
  };
  const auto fullest = long_axes(*std::ranges::max_element(placed, {}, long_axes));
  std::erase_if(placed, [&](const OnGrid& one) { return !one.array->axes.empty() && long_axes(one) < fullest; });
  return placed;
}

std::map<std::vector<Index>, Names> names_by_grid(const std::vector<OnGrid>& arrays) {
  std::map<std::vector<Index>, Names> names;
  std::set<std::pair<std::vector<Index>, std::string>> seen;
  for (const auto& [array, grid] : arrays) {
    if (seen.emplace(grid, array->field()).second) names[grid].push_back(array->field());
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
Names list_choices(const std::vector<OnGrid>& arrays, const OnGrid& largest,
                   const std::map<std::vector<Index>, Names>& names) {
  Names choices;
  const auto offer = [&](const std::vector<Index>& grid) {
    if (const Names series = numbered_series(names.at(grid)); !series.empty()) {
      choices.push_back(fmt::format("{} '{}' for numbered samples of shape {}", "fields"_option, fmt::join(series, ","),
                                    format_shape(grid)));
    }
    choices.push_back(fmt::format("{} {} for the shape {}", "fields"_option,
                                  list_some(names.at(grid), most_offered, ","), format_shape(grid)));
  };
  offer(largest.grid);
  const std::set chosen(names.at(largest.grid).begin(), names.at(largest.grid).end());
  std::set<std::vector<Index>> offered;
  for (const OnGrid& one : arrays) {
    // Coordinates have fewer axes and fewer values than the fields.
    const bool is_rival = one.grid.size() >= largest.grid.size() || one.cells() == largest.cells();
    if (is_rival && !chosen.contains(one.array->field()) && offered.insert(one.grid).second) offer(one.grid);
  }
  return choices;
}

Names fields_of(const Listing& file, const ArrayFinder& finder, const std::string& letters) {
  std::vector<const Array*> arrays;
  for (const Array& array : file.arrays) {
    if (!array.shape.empty() && !array.soft_link) arrays.push_back(&array);
  }
  if (const auto lost = std::ranges::find_if(file.arrays, &Array::lost); arrays.empty() && lost != file.arrays.end())
    fail<InputError>("Cannot read {}: {}.", lost->title(), lost->defect);
  require(!arrays.empty(), "{} holds no array of real numbers.", file.file);
  const auto leave_out = [&](const auto& unwanted) {
    if (!std::ranges::all_of(arrays, unwanted)) std::erase_if(arrays, unwanted);
  };
  const auto rank = static_cast<Index>(letters.size());
  const Index scalar_rank = rank - std::ranges::count(letters, 'c');
  leave_out([](const Array* array) { return array->ancillary; });
  leave_out([&](const Array* array) {
    return rank > 0 && array->axes.empty() && std::ssize(array->shape) != rank &&
           std::ssize(array->shape) != scalar_rank;
  });
  const std::vector<OnGrid> placed = on_their_grids(arrays, letters);

  const OnGrid& largest = *std::ranges::max_element(placed, {}, &OnGrid::cells);
  const std::map<std::vector<Index>, Names> names = names_by_grid(placed);
  const Names choices = list_choices(placed, largest, names);
  require(choices.size() == 1, "{} can be read in several ways. Choose one:\n  {}", file.file,
          list_some(choices, most_offered, "\n  "));

  std::unordered_set<const Array*> of_full_rank;
  for (const auto& [array, grid] : placed) {
    if (grid.size() == largest.grid.size()) of_full_rank.insert(array);
  }
  Names fields = names.at(largest.grid);
  for (std::string& field : fields) {
    // The bare name would take in a namesake of another kind, such as /profiles/u beside /u.
    std::vector<const Array*> namesakes = finder.readable_matches(field);
    const auto removed =
        std::erase_if(namesakes, [&](const Array* namesake) { return !of_full_rank.contains(namesake); });
    if (removed > 0 && namesakes.size() == 1) field = namesakes.front()->path;
  }
  return fields;
}

}  // namespace

Names default_fields(const std::vector<Listing>& files, const std::string& letters) {
  Names fields;
  std::size_t most_arrays = 0;
  for (const Listing& file : files) {
    const ArrayFinder finder(file);
    std::unordered_set<const Array*> known;
    const auto learn = [&](const std::vector<const Array*>& arrays) { known.insert(arrays.begin(), arrays.end()); };
    for (const std::string& field : fields) learn(finder.matches(field));
    // A file with more arrays than any before may have a field that those lack, which must not go unseen.
    if (file.arrays.size() <= most_arrays && !known.empty()) continue;
    most_arrays = std::max(most_arrays, file.arrays.size());
    for (const std::string& field : fields_of(file, finder, letters)) {
      const std::vector<const Array*> arrays = finder.readable_matches(field);
      if (std::ranges::any_of(arrays, [&](const Array* array) { return known.contains(array); })) continue;
      fields.push_back(field);
      learn(arrays);
    }
    require(std::ssize(fields) <= limits::channels,
            "The files hold more than {} fields, which is the limit. Choose some with {}.", limits::channels,
            "fields"_option);
    if (file.is_one_array && fields.size() > most_offered) break;
  }
  // Such a file has only its name to go by, which may be a variable's or a run's.
  require(!files.front().is_one_array || fields.size() == 1,
          "The files can be read in two ways. Choose one:\n  {} {} for a variable in each\n  {} '*' "
          "for further samples in each",
          "fields"_option, list_some(fields, most_offered, ","), "fields"_option);
  return fields;
}

}  // namespace whorl::io::detail
