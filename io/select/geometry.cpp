#include <whorl/io/select/geometry.h>
#include <whorl/io/select/space_axes.h>

#include <algorithm>

namespace whorl::io {

Geometry Geometry::of(const Dataset& data, const std::string& periodic, const std::string& symmetric) {
  const AxisSet named = declared_axes("periodic"_option, periodic, data);
  const AxisSet spanned = spanned_axes(data);
  Geometry geometry{.periodic = each_axis([&](int axis) { return named[axis] && spanned[axis]; }),
                    .symmetric = declared_axes("symmetric"_option, symmetric, data)};
  for (const std::string& letters : directions_of(data.channels(), data.selection().vectors, data.space_letters()))
    geometry.odd.push_back(axes_named(letters, data));
  return geometry;
}

std::optional<Index> Geometry::velocity_along(int axis) const {
  const auto found = std::ranges::find(odd, each_axis([&](int other) { return other == axis; }));
  return found != odd.end() ? std::optional(found - odd.begin()) : std::nullopt;
}

bool Geometry::has_velocity(int dimensions) const {
  for (int axis = 3 - dimensions; axis < 3; ++axis) {
    if (!velocity_along(axis)) return false;
  }
  return true;
}

bool Geometry::flips(Index channel, const AxisSet& mirrored) const {
  bool flipped = false;
  for (int axis = 0; axis < 3 && channel < std::ssize(odd); ++axis)
    flipped = flipped != (mirrored[axis] && odd[channel][axis]);
  return flipped;
}

}  // namespace whorl::io
