// Describes the arrays that a file holds, without reading their values.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/io/support/input_file.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace whorl::io::detail {

class OpenArray;

struct NumberType {
  /// A `foreign` type is one that only the HDF5 library can convert, such as a long double.
  enum class Kind : std::uint8_t { foreign, floating, signed_integer, unsigned_integer };

  Kind kind = Kind::foreign;
  Index bytes = 0;
  bool big_endian = false;

  /// Whether float32 holds every value of this type exactly.
  bool fits_float() const { return kind != Kind::foreign && bytes <= (kind == Kind::floating ? 4 : 2); }
  /// Returns a name such as "float32" or "big-endian int16".
  std::string name() const;
};

enum class Storage : std::uint8_t {
  hdf5,           ///< Readable only through the HDF5 library, as a chunked or virtual data set is.
  c_order,        ///< Contiguous and row-major, so that no library is needed to read it.
  fortran_order,  ///< Contiguous and column-major.
  flexi,          ///< Computed from a FLEXI state.
};

/// Describes an n-dimensional array: an HDF5 data set, a .npy file, or a field that is computed from a data set.
struct Array {
  std::string file;
  std::string path;  ///< The absolute path within the file, such as "/run1/u".
  std::vector<Index> shape;
  std::string defect;  ///< Why the array cannot be read. Empty if no fault is known.
  bool soft_link = false;
  bool lost = false;  ///< Whether this is a link into a missing file or a damaged object, and so perhaps a group.

  // The meaning that the file's attributes and conventions give the array.
  std::string axes;                     ///< A letter for each axis, or empty if they are unknown.
  std::string series;                   ///< The name of its numbered series: "Velocity" for /Velocity_0001.
  std::vector<std::string> components;  ///< The components' names, or empty if they are unknown.
  bool ancillary = false;               ///< Coordinates and the like, which are read only if asked for.
  std::vector<double> fill_values;      ///< Stored values that mark missing data.
  double scale = 1;                     ///< physical = stored * scale + offset
  double offset = 0;

  // How the array is stored.
  FileStamp stamp;
  Storage storage = Storage::hdf5;
  NumberType type;
  Index first_byte = 0;      ///< The offset of a contiguous array in its file.
  std::vector<Index> chunk;  ///< The chunk shape, set only if filters force chunks to be read whole.
  std::string filters;       ///< The filters' names, such as "shuffle, gzip".
  /// The other files that the array needs: a link's target, external storage, a virtual data set's sources, or a mesh.
  std::vector<std::string> sources;
  bool lacks_source = false;  ///< Whether a source of this virtual data set is missing.
  int nesting = 0;            ///< How many virtual data sets it was reached through.
  /// Set only for an array that is in no file. Its values are then read from this object.
  std::shared_ptr<const OpenArray> in_memory;

  std::string name() const { return path.substr(path.rfind('/') + 1); }
  std::string group() const { return path.substr(0, path.rfind('/')); }
  /// Returns the name that selects this array in `Selection::fields`.
  std::string field() const { return series.empty() ? name() : series; }
  /// Returns a name for messages, such as "/run1/u in flow.h5".
  std::string title() const { return path + " in " + file; }
  bool is_packed() const { return scale != 1 || offset != 0; }
};

/// The arrays of one file.
struct Listing {
  std::string file;
  FileStamp stamp;
  std::vector<Array> arrays;  ///< In natural order of their paths. A link that leads nowhere has a defect.
  bool is_npy = false;
};

/// Lists an HDF5 or .npy file. For any other file, throws an InputError that names its format and says what to do.
Listing list_file(const std::string& file);

/// Lists the file afresh and returns one of its arrays. Throws an InputError if the array is missing or defective.
Array find_array(const std::string& file, const std::string& path);

/// Formats a shape as NumPy does: "(300, 60, 114)".
std::string format_shape(const std::vector<Index>& shape);

}  // namespace whorl::io::detail
