// The symmetries of a flow: its periodic and mirror-symmetric axes, and which channels are vector components.
#pragma once

#include <whorl/io/support/box.h>

#include <optional>
#include <string>
#include <vector>

namespace whorl::io {

class Dataset;

struct Geometry {
  AxisSet periodic{};   ///< The periodic axes along which the samples cover a whole period.
  AxisSet symmetric{};  ///< The axes along which the flow's statistics are mirror-symmetric.
  /// For each channel, the axes along which mirroring negates the channel. A vector component has one such axis.
  std::vector<AxisSet> odd;

  /// Returns the geometry of `data`. The axes are given by their letters, as in "xz".
  static Geometry of(const Dataset& data, const std::string& periodic = "", const std::string& symmetric = "");

  // For Whorl's own use:

  /// Returns the first channel that is a vector component along `axis`, if there is one.
  std::optional<Index> velocity_along(int axis) const;
  /// Whether each of the last `dimensions` axes has a vector component.
  bool has_velocity(int dimensions) const;
  /// Whether mirroring along the axes `mirrored` negates a channel.
  bool flips(Index channel, const AxisSet& mirrored) const;
};

}  // namespace whorl::io
