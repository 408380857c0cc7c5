#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <optional>
#include <string_view>

namespace whorl::io::detail {
namespace {

constexpr std::string_view all_letters = "tnczyx";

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

std::string describe_reading(const Array& array, const std::string& letters, const std::string& prefix) {
  std::map<Role, Indices> sizes;
  for (std::size_t axis = 0; axis < letters.size(); ++axis) sizes[role_of(letters[axis])].push_back(array.shape[axis]);
  const Index samples = product(sizes[Role::sample]);
  const Index components = product(sizes[Role::channel]);
  return fmt::format("\n  {}{} {} for {} sample{} of {}{}", prefix, "axes"_option, letters, samples,
                     samples == 1 ? "" : "s", fmt::join(sizes[Role::space], " x "),
                     components == 1 ? "" : fmt::format(" with {} components", components));
}

/// The usual layouts of this rank: sample axes first, and components next to the space axes if they are few.
std::string list_readings(const Array& array, const std::string& prefix) {
  constexpr Index most_components = 9;
  const std::size_t rank = array.shape.size();
  std::string readings;
  const auto offer = [&](const std::string& tail) {
    if (tail.size() > rank) return;
    std::string letters = std::string(rank - tail.size(), 'n') + tail;
    if (tail.size() < rank) letters[rank - tail.size() - 1] = 't';
    const std::size_t c = letters.find('c');
    if (c == std::string::npos || array.shape[c] <= most_components)
      readings += describe_reading(array, letters, prefix);
  };
  for (const std::string space : {"zyx", "yx", "x"}) {
    if (space == "x" && rank > 3) break;
    offer(space);
    offer(space + "c");
    offer("c" + space);
  }
  return readings;
}

/// Where each letter of `part` stands in `all`. Empty unless all do, in order.
std::vector<int> places_in(const std::string& all, const std::string& part) {
  std::vector<int> places;
  for (const char letter : part) {
    const std::size_t place = all.find(letter, places.empty() ? 0 : places.back() + 1);
    if (place == std::string::npos) return {};
    places.push_back(static_cast<int>(place));
  }
  return places;
}

}  // namespace

Role role_of(char letter) {
  if (letter == 'c') return Role::channel;
  return letter == 't' || letter == 'n' ? Role::sample : Role::space;
}

bool describes_itself(const Array& array) {
  return array.axes.size() == array.shape.size() && fault_in(array.axes).empty();
}

std::string merge_axes(const std::string& a, const std::string& b) {
  std::string merged = a;
  std::size_t next = 0;
  for (std::size_t i = 0; i < b.size(); ++i) {
    // Components before the space axes are not those after them.
    const std::size_t place = merged.find(b[i], next);
    const bool skips_one_to_come =
        b[i] == 'c' && place != std::string::npos &&
        merged.substr(next, place - next).find_first_of(b.substr(i + 1)) != std::string::npos;
    if (place == std::string::npos || skips_one_to_come) {
      merged.insert(next++, 1, b[i]);
    } else {
      next = place + 1;
    }
  }
  return fault_in(merged).empty() ? merged : "";
}

void ask_for_axes(const Array& array, const std::string& prefix) {
  fail<InputError>("{} has the shape {} and does not say what its axes are. Name them, for example:{}", array.title(),
                   format_shape(array.shape), list_readings(array, prefix));
}

void refuse_axes(const Array& array, const std::string& letters) {
  fail<InputError>("{} {} names {} axes, but {} has the shape {}. Check {}, or try:{}", "axes"_option, letters,
                   letters.size(), array.title(), format_shape(array.shape), "fields"_option, list_readings(array, ""));
}

void check_axes(const std::string& letters) {
  require(std::ssize(letters) <= limits::axes, "{} has more than {} letters, which is the limit.", "axes"_option,
          limits::axes);
  const std::string fault = fault_in(letters);
  require(fault.empty(), "{} {} {}. Give one letter for each stored axis: t time, n sample, c component, z y x space.",
          "axes"_option, letters, fault);
}

std::vector<int> assign_letters(const Array& array, const std::string& letters, const std::string& described) {
  if (described.size() == letters.size()) return places_in(described, array.axes);
  std::vector<int> places(letters.size());
  std::iota(places.begin(), places.end(), 0);
  for (auto place = std::ssize(letters); place-- > 0 && places.size() > array.shape.size();) {
    if (letters[place] == 'c') places.erase(places.begin() + place);
  }
  // Letters without a sample axis describe one snapshot, which some writers store as a series of length 1.
  for (std::size_t axis = 0; places.size() < array.shape.size() && array.shape[axis] == 1; ++axis) {
    if (letters.find_first_of("tn") != std::string::npos) break;
    places.insert(places.begin(), no_letter);
  }
  if (places.size() != array.shape.size()) refuse_axes(array, letters);
  return places;
}

// `...` and the ranges left out at the end become `:`.
std::vector<std::string> ranges_of(const std::string& slice, const std::string& letters) {
  std::vector<std::string> ranges = split(slice.empty() ? "..." : slice, ',');
  auto gap = std::ranges::find(ranges, "...");
  if (gap != ranges.end()) gap = ranges.erase(gap);
  require(ranges.size() <= letters.size(), "{} {} has {} ranges, but there are only the axes {}.", "slice"_option,
          slice, ranges.size(), letters);
  ranges.insert(gap, letters.size() - ranges.size(), ":");
  return ranges;
}

StridedRange parse_range(const std::string& range, Index size, const std::string& slice) {
  const auto expect = [&](bool well_formed) {
    require(well_formed, "{} {}: cannot read '{}'. Write START:STOP:STEP or an index for each axis, as in :,0:89,::2.",
            "slice"_option, slice, range);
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
  require(step > 0, "{} {}: the step in '{}' must be positive.", "slice"_option, slice, range);
  const Index count = stop > first ? (stop - first - 1) / step + 1 : 0;
  return {.first = first, .count = count, .step = count > 1 ? step : 1};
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

}  // namespace whorl::io::detail
