// What a flow's axes and channels mean physically.
#pragma once

#include <whorl/io/select/dataset.h>

#include <optional>

namespace whorl::io {

struct Geometry {
  AxisSet periodic{};   ///< Only where the samples span the period.
  AxisSet symmetric{};  ///< A mirror image along these is as likely as the flow itself.
  /// For each channel, the axes along which a mirror changes its sign: one for a component of a vector.
  std::vector<AxisSet> odd;

  /// The axes are given by their letters, as in "xz".
  static Geometry of(const Dataset& data, const std::string& periodic = "", const std::string& symmetric = "");

  // For Whorl's own use:

  /// The first channel that points along an axis.
  std::optional<Index> velocity_along(int axis) const;
  /// Whether each of the last so many axes has one.
  bool has_velocity(int dimensions) const;
  /// Whether a channel changes its sign in this mirror image.
  bool flips(Index channel, const AxisSet& mirrored) const;
};

}  // namespace whorl::io
