// What flags, names and coordinates say of the space axes of a data set.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/select/geometry.h>

namespace whorl::io {

/// Those whose letter stands an odd number of times, as a mirror sees a tensor's component: none for "xx".
AxisSet axes_named(const std::string& letters, const Dataset& data);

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
