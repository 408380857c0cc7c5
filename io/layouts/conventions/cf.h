// The CF conventions and NetCDF's attribute conventions, which Whorl applies to the variables of every format.
// Where those texts leave room, netCDF4-python's reading decides.
#pragma once

#include <whorl/io/layouts/attribute.h>

namespace whorl::io::detail {

/// Whether NetCDF's default fill value marks missing data in a variable that has no _FillValue. Bytes have none.
enum class DefaultFill : bool { none, netcdf };

/// Applies the sections on unsigned types, missing data, valid ranges and packing to an array whose type is set.
/// Sets its defect if an attribute makes no sense.
void read_encoding(const FindAttribute& find, DefaultFill default_fill, Array& array);

/// Adds a fill value of a storage format, unless it is small. Such a value, as 0 or -1, is as likely to be data.
void add_telling_fill_value(const Attribute& fill, Array& array);

/// Collects what variables say of one another, and then works out which are coordinates, and of which axes.
class CfCoordinates {
 public:
  /// Notes the variables that an object's attributes name. `path` is that of a variable, or a group's with a final /.
  void add_references(const std::string& path, const FindAttribute& find);

  /// Marks the arrays that describe others as ancillary, and gives each dimension its scale and its letter.
  /// An array's `axes` may hold letters already, with '?' for those that are unknown.
  void apply(std::vector<Array>& arrays) const;

 private:
  std::map<std::string, std::vector<std::string>> coordinates_;  // by the path of the object that names them
  std::map<std::string, std::vector<std::string>> others_;       // cell bounds, areas, projections and flags
};

/// Sets the array's units, its calendar, and the letter of the axis whose positions it would hold.
void read_meaning(const FindAttribute& find, Array& array);

}  // namespace whorl::io::detail
