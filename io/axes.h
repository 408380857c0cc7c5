// `--axes` and `--slice`: what each stored axis means, and which of its indices are taken.
#pragma once

#include <whorl/io/catalog.h>

#include <cstdint>
#include <string>
#include <vector>

namespace whorl::io::detail {

enum class Role : std::uint8_t { sample, channel, space };

/// The indices `first`, `first + step`, ... of one stored axis.
struct Axis {
  Role role = Role::sample;
  Index first = 0;
  Index count = 0;
  Index step = 1;
};

/// The array's own `axes` attribute, or an error that lists the possible readings.
std::string default_axes(const Array& array);

/// One entry for each stored axis. None is empty, and one to three are space axes.
std::vector<Axis> select_axes(const Array& array, const std::string& letters, const std::string& slice);

/// The product of the counts of the axes with this role.
Index count_of(const std::vector<Axis>& axes, Role role);

/// The counts of the space axes, after leading 1s.
Extent extent_of(const std::vector<Axis>& axes);

}  // namespace whorl::io::detail
