// What options, channel names and coordinates say about the space axes of a data set.
#pragma once

#include <whorl/core/option_name.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/select/geometry.h>

namespace whorl::io {

/// Returns the axes whose letter occurs an odd number of times. Mirroring along them negates the tensor component
/// `letters`: x and y for "xy", and none for "xx".
AxisSet axes_named(const std::string& letters, const Dataset& data);

/// Returns the axes with these letters. If the data lacks one of them, throws an InputError that names `option`.
AxisSet declared_axes(OptionName option, const std::string& letters, const Dataset& data);

/// Returns each channel's direction. `given` is `Selection::vectors`; without it, names decide: "x" for "u" and "Vx".
std::vector<std::string> directions_of(const std::vector<std::string>& channels, const std::vector<std::string>& given,
                                       std::string space_letters);

/// Returns the axes that `Selection::slice` leaves whole, apart from a last point that repeats the first.
AxisSet spanned_axes(const Dataset& data);

/// Whether only some axes have coordinates, so that derivatives along different ones cannot be compared.
bool has_mixed_units(const Dataset& data);

/// Returns a sample's coordinates, with the cells' indices where the file has none.
Coordinates positions_of(const Dataset& data, Index sample);

/// Returns the signed distance from each cell to the next. For the last cell, the next is the first of the next period.
std::vector<double> gaps_between(std::span<const double> positions);

}  // namespace whorl::io
