// Dedalus writes /tasks/NAME of (t, components..., space...), beside /scales.
#include <fmt/format.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/conventions/conventions.h>
#include <whorl/io/layouts/names.h>

#include <algorithm>
#include <set>

namespace whorl::io::detail {
namespace {

bool is_task(const Array& array) { return array.group() == "/tasks" && !array.shape.empty(); }

std::string label_of(const Array& task, Index axis) {
  return task.dimensions.empty() ? "" : task.dimensions[axis].name;
}

/// Returns those of x, y and z for which /scales has positions.
std::set<char> scale_letters(const std::vector<Array>& arrays) {
  std::set<char> letters;
  for (const Array& array : arrays) {
    if (!array.path.starts_with("/scales/")) continue;
    if (const char letter = letter_for(split(array.path, '/')[2]); letter >= 'x') letters.insert(letter);
  }
  return letters;
}

/// A vector has up to three components, so all axes from the first longer one on are space. Where the grid is as short
/// as that, the labels or the scales tell.
Index count_space_axes(const std::vector<Array>& arrays) {
  constexpr Index most_components = 3;
  Index count = std::ssize(scale_letters(arrays));
  for (const Array& task : arrays) {
    for (Index axis = 1; is_task(task) && axis < std::ssize(task.shape); ++axis) {
      const bool is_labelled = !label_of(task, axis).empty() && letter_for(label_of(task, axis)) != 'c';
      if (is_labelled || task.shape[axis] > most_components) count = std::max(count, std::ssize(task.shape) - axis);
    }
  }
  return count;
}

/// Takes the letters from the labels of any task, since a task has no label along an axis over which it is averaged.
/// An axis with another name, such as r or phi, gets a letter that is left over.
std::string space_letters_of(const std::vector<Array>& arrays, Index count) {
  std::string letters(count, '?');
  for (const Array& task : arrays) {
    for (Index i = 0; is_task(task) && count < std::ssize(task.shape) && i < count; ++i) {
      const char letter = letter_for(label_of(task, std::ssize(task.shape) - count + i));
      if (letter >= 'x' && letters.find(letter) == std::string::npos) letters[i] = letter;
    }
  }
  const std::set<char> scales = scale_letters(arrays);
  for (const char spare : std::string(scales.begin(), scales.end()) + "xyz") {
    const std::size_t unknown = letters.find('?');
    if (unknown != std::string::npos && letters.find(spare) == std::string::npos) letters[unknown] = spare;
  }
  return letters;
}

}  // namespace

bool apply_dedalus(const ListedFile& file) {
  std::vector<Array>& arrays = file.listing.arrays;
  const auto is_scale = [](const Array& array) { return array.path.starts_with("/scales/"); };
  if (std::ranges::none_of(arrays, is_task) || std::ranges::none_of(arrays, is_scale)) return false;
  const Index count = count_space_axes(arrays);
  if (count < 1 || count > 3) return true;
  const std::string space = space_letters_of(arrays, count);
  file.name_axes([&](const Array& array) -> std::string {
    if (!is_task(array) || std::ssize(array.shape) <= count) return {};
    return std::string("t").append(array.shape.size() - 1 - count, 'c') + space;
  });
  for (Array& task : arrays) {
    if (!is_task(task) || !task.defect.empty()) continue;
    if (std::ranges::count(file.attribute(task.path, "grid_space").numbers, 0) > 0) {
      task.ancillary = true;
      task.defect = "it holds spectral coefficients, and not values on a grid. Add the task with layout='g'";
    }
    // Components follow the order of the axes. Where that is not the alphabet's, only a name can tell their direction.
    if (task.axes != "tc" + space || task.shape[1] != count || std::ranges::is_sorted(space)) continue;
    for (const char letter : space) task.components.push_back(fmt::format("{}_{}", task.name(), letter));
  }
  return true;
}

}  // namespace whorl::io::detail
