// What a flow's axes and channels mean physically.
#pragma once

#include <whorl/io/dataset.h>

#include <optional>

namespace whorl::io {

struct Geometry {
  AxisSet periodic{};   ///< Only where the samples span the period.
  AxisSet symmetric{};  ///< A mirror image along these is as likely as the flow itself.
  /// For each channel, the axes along which a mirror changes its sign: one for a component of a vector.
  std::vector<AxisSet> odd;

  /// The axes are given by their letters, as in "xz".
  static Geometry of(const Dataset& data, const std::string& periodic = "", const std::string& symmetric = "");

  /// The first channel that points along an axis.
  std::optional<Index> velocity_along(int axis) const;
  /// Whether each of the last so many axes has one.
  bool has_velocity(int dimensions) const;
  /// Whether a channel changes its sign in this mirror image.
  bool flips(Index channel, const AxisSet& mirrored) const;
};

/// Those with these letters. `flag` names them in an error.
AxisSet declared_axes(const char* flag, const std::string& letters, const Dataset& data);

/// For each channel, the letters of `--vector`, or else those that its name suggests: "x" for "u" and "Vx".
std::vector<std::string> directions_of(const std::vector<std::string>& channels, const std::vector<std::string>& given);

/// The axes that `--slice` leaves whole, but for a last point that repeats the first.
AxisSet spanned_axes(const Dataset& data);

/// Whether only some axes have coordinates, so that derivatives along different ones cannot be compared.
bool has_mixed_units(const Dataset& data);

/// A sample's coordinates, with the cells' numbers where the file has none.
Coordinates positions_of(const Dataset& data, Index sample);

/// The signed distance from each cell to the next. The last cell's is to the first of the next period.
std::vector<double> gaps_between(std::span<const double> positions);

}  // namespace whorl::io
