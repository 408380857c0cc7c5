// Describes the arrays that a file holds, without reading their values.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/raw_layout.h>

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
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

  /// Parses NumPy's name of a type, such as ">f8" or "int16". Any but a real type of up to 64 bits is foreign.
  static NumberType from_numpy(std::string_view name);

  bool is_integer() const { return kind == Kind::signed_integer || kind == Kind::unsigned_integer; }
  /// Whether float32 holds every value of this type exactly.
  bool fits_float() const { return kind != Kind::foreign && bytes <= (kind == Kind::floating ? 4 : 2); }
  /// Returns a name such as "float32" or "big-endian int16".
  std::string name() const;
};

enum class FileFormat : std::uint8_t { hdf5, npy, raw, classic_netcdf, zarr };

enum class Storage : std::uint8_t {
  hdf5,           ///< Readable only through the HDF5 library, as a chunked or virtual data set is.
  c_order,        ///< Plain bytes in row-major order, so that no library is needed to read them.
  fortran_order,  ///< Plain bytes in column-major order.
  flexi,          ///< Computed from a FLEXI state.
  zarr,
};

/// Records of equal length that hold a part of a plain array's bytes. The part ends where the next one starts.
struct Records {
  Index start = 0;       ///< The position of the part among the array's bytes.
  Index first_byte = 0;  ///< The position of the first record in the file.
  Index bytes = 0;       ///< The length of a record,
  Index stride = 0;      ///< and the distance from its start to that of the next.
  std::string file;      ///< Empty for the array's own file.
};

enum class Completeness : std::uint8_t {
  whole,
  cut_short,  ///< The shape leaves out last steps of which only a part exists.
  growing,    ///< So too, and a program may still be appending to the files.
};

/// What a file says of one axis of an array.
struct Dimension {
  std::string name;
  std::string scale;  ///< The path of the array that holds the positions along the axis, if there is one.
};

/// Describes an n-dimensional array: a variable of a file, or a field that is computed from one.
struct Array {
  std::string file;
  std::string path;  ///< The absolute path within the file, such as "/run1/u".
  std::vector<Index> shape;
  std::string defect;  ///< Why the array cannot be read. Empty if no fault is known.
  bool soft_link = false;
  bool lost = false;  ///< Whether this is a link into a missing file or a damaged object, and so perhaps a group.

  // The meaning that the file's attributes and conventions give the array.
  std::string axes;                     ///< A letter for each axis, or empty if they are unknown.
  bool has_guessed_axes = false;        ///< Whether the space axes might be in another order than `axes` says.
  std::vector<Dimension> dimensions;    ///< One for each axis, or none.
  std::string series;                   ///< The name of its numbered series: "Velocity" for /Velocity_0001.
  std::vector<std::string> components;  ///< The components' names, or empty if they are unknown.
  bool ancillary = false;               ///< Coordinates and the like, which are read only if asked for.
  char letter = 0;                      ///< The axis whose positions this array would hold, or 0.
  std::vector<double> ends;             ///< The first and the last of those positions, in a listing from `list_files`.
  std::string units;
  std::string calendar;
  std::vector<double> fill_values;         ///< Stored values that mark missing data.
  std::vector<std::uint64_t> exact_fills;  ///< The same as integers, since a double cannot hold all of those.
  double valid_min = -std::numeric_limits<double>::infinity();  ///< Stored values beyond these are missing too.
  double valid_max = std::numeric_limits<double>::infinity();
  double scale = 1;  ///< physical = stored * scale + offset
  double offset = 0;

  // How the array is stored.
  FileStamp stamp;
  FileFormat format = FileFormat::hdf5;
  Storage storage = Storage::hdf5;
  NumberType type;
  Index first_byte = 0;          ///< The offset of a plain array in its file.
  std::vector<Records> records;  ///< Set if a plain array is not one run of bytes in its own file.
  std::vector<Index> chunk;      ///< The chunk shape, set only if chunks must be read whole.
  std::string filters;           ///< The filters' names, such as "shuffle, gzip".
  /// The other files that the array needs: a link's target, external storage, a virtual data set's sources, or a mesh.
  std::vector<std::string> sources;
  bool lacks_source = false;  ///< Whether a source of this virtual data set is missing.
  Completeness completeness = Completeness::whole;
  int nesting = 0;  ///< How many virtual data sets it was reached through.
  /// Set only for an array that is in no file. Its values are then read from this object.
  std::shared_ptr<const OpenArray> in_memory;

  std::string name() const { return path.substr(path.rfind('/') + 1); }
  std::string group() const { return path.substr(0, path.rfind('/')); }
  /// Returns the name that selects this array in `Selection::fields`.
  std::string field() const { return series.empty() ? name() : series; }
  /// Returns a name for messages, such as "/run1/u in flow.h5".
  std::string title() const { return path + " in " + file; }
  bool is_packed() const { return scale != 1 || offset != 0; }
  /// Whether at most one axis is longer than 1, as in a list or in MATLAB's rows and columns.
  bool is_list() const;
  /// Returns the number of values as a double, which cannot overflow.
  double values() const;
};

/// The numbers of a data set or an attribute that may hold times.
struct TimeList {
  std::vector<double> values;
  std::string units;
  std::string calendar;
  double rounding = 0;  ///< How far a difference of two values may be off, given the type that stores them.
  std::string defect;   ///< Why the values could not be read.

  static TimeList of(std::vector<double> values, const NumberType& stored);
};

/// The arrays of one file, or of one Zarr store.
struct Listing {
  std::string file;
  FileStamp stamp;
  FileFormat format = FileFormat::hdf5;
  std::vector<Array> arrays;   ///< In natural order of their paths. A link that leads nowhere has a defect.
  std::vector<Array> scalars;  ///< The arrays without axes.
  /// By path, in which an attribute counts as a member of its object. `list_file` finds only the attributes.
  std::map<std::string, TimeList> times;
  bool is_one_array = false;  ///< Whether the file is one array, whose only name is that of the file.
  std::string defect;         ///< The error that listing the file gave, for a caller that has put off throwing it.

  /// Makes this the listing of a file that is one array.
  void set_only_array(Array array);
};

/// Lists a file of any known format, or any other as `raw` says. Otherwise throws an InputError that says what to do.
Listing list_file(const std::string& file, const RawLayout& raw = {});

/// Lists the file afresh and returns one of its arrays. Throws an InputError if the array is missing or defective.
Array find_array(const std::string& file, const std::string& path);

/// Formats a shape as NumPy does: "(300, 60, 114)".
std::string format_shape(const std::vector<Index>& shape);

}  // namespace whorl::io::detail
