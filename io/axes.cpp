#include <whorl/core/check.h>
#include <whorl/io/axes.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace whorl::io::detail {
namespace {

constexpr std::string_view all_letters = "tnczyx";

Role role_of(char letter) {
  if (letter == 'c') return Role::channel;
  return letter == 't' || letter == 'n' ? Role::sample : Role::space;
}

/// Empty if nothing is wrong.
std::string fault_in(const std::string& letters) {
  for (const char letter : letters) {
    if (all_letters.find(letter) == std::string_view::npos) return "has a letter other than t, n, c, z, y and x";
    if (letter != 'n' && letter != 'c' && std::ranges::count(letters, letter) > 1) {
      return fmt::format("has {} twice", letter);
    }
  }
  return letters.find_first_of("zyx") == std::string::npos ? "has no space axis" : "";
}

std::string describe_reading(const Array& array, const std::string& letters) {
  const std::vector<Axis> axes = select_axes(array, letters, "");
  const auto dimensions = static_cast<int>(std::ranges::count(axes, Role::space, &Axis::role));
  const Index samples = count_of(axes, Role::sample);
  const Index components = count_of(axes, Role::channel);
  return fmt::format("\n  --axes {} for {} sample{} of {}{}", letters, samples, samples == 1 ? "" : "s",
                     to_string(extent_of(axes), dimensions),
                     components == 1 ? "" : fmt::format(" with {} components", components));
}

/// The usual layouts of this rank: sample axes first, and components next to the space axes if they are few.
std::string list_readings(const Array& array) {
  constexpr Index most_components = 9;
  const std::size_t rank = array.shape.size();
  std::string readings;
  const auto offer = [&](const std::string& tail) {
    if (tail.size() > rank) return;
    std::string letters = std::string(rank - tail.size(), 'n') + tail;
    if (tail.size() < rank) letters[rank - tail.size() - 1] = 't';
    const std::size_t c = letters.find('c');
    if (c == std::string::npos || array.shape[c] <= most_components) readings += describe_reading(array, letters);
  };
  for (const std::string space : {"zyx", "yx", "x"}) {
    if (space == "x" && rank > 3) break;
    offer(space);
    offer(space + "c");
    offer("c" + space);
  }
  return readings;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  for (std::string& part : parts) {
    part.erase(0, part.find_first_not_of(' '));
    part.erase(part.find_last_not_of(' ') + 1);
  }
  return parts;
}

/// Letters without a sample axis describe one snapshot, which some writers store as a series of length 1.
bool fits_shape(const std::string& letters, const std::vector<Index>& shape) {
  if (letters.size() >= shape.size()) return letters.size() == shape.size();
  return letters.find_first_of("tn") == std::string::npos &&
         std::all_of(shape.begin(), shape.end() - std::ssize(letters), [](Index size) { return size == 1; });
}

/// One range for each letter, with `...` and the ranges left out at the end written as `:`.
std::vector<std::string> ranges_of(const std::string& slice, const std::string& letters) {
  std::vector<std::string> ranges = split(slice.empty() ? "..." : slice, ',');
  auto gap = std::ranges::find(ranges, "...");
  if (gap != ranges.end()) gap = ranges.erase(gap);
  require(ranges.size() <= letters.size(), "--slice {} has {} ranges, but there are only the axes {}.", slice,
          ranges.size(), letters);
  ranges.insert(gap, letters.size() - ranges.size(), ":");
  return ranges;
}

/// `count` is 0 if the range takes nothing.
Axis parse_range(const std::string& range, Index size, const std::string& slice) {
  const auto expect = [&](bool well_formed) {
    require(well_formed,
            "--slice {}: cannot read '{}'. Write START:STOP:STEP or an index for each axis, as in :,0:89,::2.", slice,
            range);
  };
  std::vector<std::optional<Index>> numbers;
  for (const std::string& part : split(range, ':')) {
    Index number = 0;
    const auto [end, error] = std::from_chars(part.data(), part.data() + part.size(), number);
    expect(part.empty() || (error == std::errc() && end == part.data() + part.size()));
    numbers.push_back(part.empty() ? std::nullopt : std::optional(number));
  }
  expect(!range.empty() && numbers.size() <= 3);
  const bool bare_index = numbers.size() == 1;
  numbers.resize(3);

  const auto from_front = [&](Index index) { return index < 0 ? index + size : index; };
  const Index start = from_front(numbers[0].value_or(0));
  if (bare_index) return {.first = start, .count = start >= 0 && start < size ? 1 : 0};
  const Index first = std::clamp<Index>(start, 0, size);
  const Index stop = std::clamp<Index>(from_front(numbers[1].value_or(size)), 0, size);
  const Index step = numbers[2].value_or(1);
  require(step > 0, "--slice {}: the step in '{}' must be positive.", slice, range);
  const Index count = stop > first ? (stop - first - 1) / step + 1 : 0;
  return {.first = first, .count = count, .step = count > 1 ? step : 1};
}

}  // namespace

std::string default_axes(const Array& array) {
  if (array.axes.size() == array.shape.size() && fault_in(array.axes).empty()) return array.axes;
  fail<InputError>("{} has the shape {} and does not say what its axes are. Name them, for example:{}", array.title(),
                   format_shape(array.shape), list_readings(array));
}

std::vector<Axis> select_axes(const Array& array, const std::string& letters, const std::string& slice) {
  const std::string fault = fault_in(letters);
  require(fault.empty(),
          "--axes {} {}. Give one letter for each stored axis: t time, n sample, c component, z y x space.", letters,
          fault);
  require(std::ranges::count(array.shape, 0) == 0, "{} is empty: its shape is {}.", array.title(),
          format_shape(array.shape));
  if (!fits_shape(letters, array.shape)) {
    fail<InputError>("--axes {} names {} axes, but {} has the shape {}. Check --fields, or try:{}", letters,
                     letters.size(), array.title(), format_shape(array.shape), list_readings(array));
  }
  const std::vector<std::string> ranges = ranges_of(slice, letters);
  std::vector<Axis> axes(array.shape.size() - letters.size(), {.role = Role::sample, .count = 1});
  for (std::size_t i = 0; i < letters.size(); ++i) {
    const Index size = array.shape[axes.size()];
    Axis axis = parse_range(ranges[i], size, slice);
    require(axis.count > 0, "--slice {}: '{}' selects nothing from the axis {} of {}, whose length is {}.", slice,
            ranges[i], letters[i], array.title(), size);
    axis.role = role_of(letters[i]);
    axes.push_back(axis);
  }
  return axes;
}

Index count_of(const std::vector<Axis>& axes, Role role) {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.role == role ? axis.count : 1;
  return count;
}

Extent extent_of(const std::vector<Axis>& axes) {
  Extent extent{1, 1, 1};
  for (const Axis& axis : axes) {
    if (axis.role == Role::space) extent = {extent[1], extent[2], axis.count};
  }
  return extent;
}

}  // namespace whorl::io::detail
