#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/names.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/space_axes.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace whorl::io {
namespace {

/// Only names that leave no doubt: a wrong guess would teach a model a false symmetry.
/// `counted` holds the directions of the components [0], [1] and [2].
std::string direction_by_name(std::string name, bool counts_from_zero, const std::string& counted) {
  static const std::set<std::string> vectors{"u", "v", "vel", "velocity", "momentum", "rhou"};
  name.erase(0, name.rfind('/') + 1);
  name = detail::lower_case(name);
  std::erase_if(name, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  const auto at = [](std::string_view letters, char letter) {
    return letters.find(letter) < 3 ? std::string(1, "xyz"[letters.find(letter)]) : "";
  };
  if (name.size() <= 1) return at("uvw", name[0]);
  if (name.size() > 3 && name.ends_with(']') && vectors.contains(name.substr(0, name.size() - 3))) {
    const std::size_t component = std::string_view("012").find(name[name.size() - 2]);
    return component < counted.size() ? counted.substr(component, 1) : "";
  }
  if (vectors.contains(name.substr(1)) && name.size() > 3) return at("xyz", name.front());
  if (!vectors.contains(name.substr(0, name.size() - 1))) return "";
  return name.starts_with('u') && name.size() == 2 && std::isdigit(name[1]) != 0
             ? at(counts_from_zero ? "012" : "123", name[1])
             : at("xyz", name.back());
}

}  // namespace

AxisSet axes_named(const std::string& letters, const Dataset& data) {
  const std::string own = std::string(3 - data.dimensions(), ' ') + data.space_letters();
  return each_axis([&](int axis) { return own[axis] != ' ' && std::ranges::count(letters, own[axis]) % 2 == 1; });
}

AxisSet declared_axes(OptionName option, const std::string& letters, const Dataset& data) {
  std::set<char> named(letters.begin(), letters.end());
  for (const char separator : {',', ' '}) named.erase(separator);
  for (const char letter : named) {
    require(data.space_letters().find(letter) != std::string::npos,
            "{} {} names an axis that the samples lack. Their space axes are {}.", option, letters,
            data.space_letters());
  }
  return axes_named({named.begin(), named.end()}, data);
}

std::vector<std::string> directions_of(const std::vector<std::string>& channels, const std::vector<std::string>& given,
                                       std::string space_letters) {
  std::vector<std::string> directions(channels.size());
  const bool counts_from_zero =
      std::ranges::any_of(channels, [](const std::string& name) { return name.ends_with('0'); });
  std::ranges::sort(space_letters);
  const std::set names(channels.begin(), channels.end());
  for (std::size_t c = 0; c < channels.size() && given.empty(); ++c) {
    // A vector with just two components in a plane lies in that plane, be it (x, y) or (x, z).
    const std::string stem = channels[c].substr(0, channels[c].rfind('['));
    const bool is_planar = space_letters.size() == 2 && names.contains(stem + "[0]") && names.contains(stem + "[1]") &&
                           !names.contains(stem + "[2]");
    directions[c] = direction_by_name(channels[c], counts_from_zero, is_planar ? space_letters : "xyz");
  }
  for (const std::string& pair : given) {
    if (pair == "none" && given.size() == 1) continue;
    const std::size_t colon = pair.rfind(':');
    require(colon < pair.size() - 1 && pair.find_first_not_of("xyz", colon + 1) == std::string::npos,
            "{} must be like u:x,v:y,w:z, or none, not '{}'.", "vector"_option, pair);
    const auto channel = std::ranges::find(channels, pair.substr(0, colon));
    require(channel != channels.end(), "{} {}: there is no such channel. The channels are {}.", "vector"_option, pair,
            fmt::join(channels, ", "));
    directions[channel - channels.begin()] = pair.substr(colon + 1);
  }
  return directions;
}

AxisSet spanned_axes(const Dataset& data) {
  std::string cut;
  for (const detail::Block& block : data.blocks()) {
    for (const detail::Field& field : block.fields) {
      for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
        const auto& [role, letter, steps] = field.axes[axis];
        const Index missing = field.array.shape[axis] - steps.count * steps.step;
        if (role == detail::Role::space && missing != 0 && missing != 1 && cut.find(block.letters[letter]) > cut.size())
          cut += block.letters[letter];
      }
    }
  }
  return axes_named(data.space_letters() + cut, data);
}

bool has_mixed_units(const Dataset& data) {
  const auto is_known = [&](int axis) { return !data.coordinates(0)[axis].empty(); };
  const auto is_missing = [&](int axis) { return !is_known(axis) && data.extent(0)[axis] > 1; };
  constexpr std::array axes{0, 1, 2};
  return std::ranges::any_of(axes, is_known) && std::ranges::any_of(axes, is_missing);
}

Coordinates positions_of(const Dataset& data, Index sample) {
  Coordinates positions = data.coordinates(sample);
  for (int axis = 0; axis < 3; ++axis) {
    if (!positions[axis].empty()) continue;
    positions[axis].resize(data.extent(sample)[axis]);
    std::iota(positions[axis].begin(), positions[axis].end(), 0);
  }
  return positions;
}

std::vector<double> gaps_between(std::span<const double> positions) {
  if (positions.size() < 2) return {1};
  std::vector<double> gaps;
  for (std::size_t i = 1; i < positions.size(); ++i) gaps.push_back(positions[i] - positions[i - 1]);
  gaps.push_back((gaps.front() + gaps.back()) / 2);
  return gaps;
}

}  // namespace whorl::io
