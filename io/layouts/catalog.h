// What a file holds.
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
  /// `foreign` is any that only the HDF5 library can convert, such as a long double.
  enum class Kind : std::uint8_t { foreign, floating, signed_integer, unsigned_integer };

  Kind kind = Kind::foreign;
  Index bytes = 0;
  bool big_endian = false;

  bool fits_float() const { return kind != Kind::foreign && bytes <= (kind == Kind::floating ? 4 : 2); }
  /// "float32", "big-endian int16"
  std::string name() const;
};

enum class Storage : std::uint8_t {
  hdf5,
  c_order,  ///< One run of bytes in the file, which needs no library to read.
  fortran_order,
  flexi,  ///< Computed from a FLEXI state.
};

/// Numbers with axes: an HDF5 data set, a .npy file, or what is computed from either.
struct Array {
  std::string file;
  std::string path;  ///< From the root: "/run1/u".
  std::vector<Index> shape;
  std::string defect;  ///< Why it cannot be read, where that is known beforehand.
  bool soft_link = false;
  bool lost = false;  ///< A link into a missing file, or a damaged object. It may have been a group.

  // What the file says of it.
  std::string axes;                     ///< A letter for each, or empty.
  std::string series;                   ///< What it is a numbered part of: "Velocity" for /Velocity_0001.
  std::vector<std::string> components;  ///< Their names, or empty.
  bool ancillary = false;               ///< Coordinates and the like, which are read only if asked for.
  std::vector<double> fill_values;      ///< Stored values that stand for none.
  double scale = 1;                     ///< physical = stored * scale + offset
  double offset = 0;

  // How it is stored.
  Stamp stamp;
  Storage storage = Storage::hdf5;
  NumberType type;
  Index first_byte = 0;
  std::vector<Index> chunk;  ///< Only if it is filtered, so that a chunk must be read whole.
  std::string filters;       ///< "shuffle, gzip"
  std::vector<std::string>
      sources;  ///< The other files that it is made of: by a link, as a virtual data set, or a mesh.
  bool lacks_source = false;
  int nesting = 0;  ///< How many virtual data sets it was reached through.
  /// Set only for an array that is in no file. Its values are then read from this object.
  std::shared_ptr<const OpenArray> in_memory;

  std::string name() const { return path.substr(path.rfind('/') + 1); }
  std::string group() const { return path.substr(0, path.rfind('/')); }
  /// What `--fields` would call it.
  std::string field() const { return series.empty() ? name() : series; }
  /// "/run1/u in flow.h5"
  std::string title() const { return path + " in " + file; }
  bool is_packed() const { return scale != 1 || offset != 0; }
};

struct Listing {
  std::string file;
  Stamp stamp;
  std::vector<Array> arrays;  ///< In natural order of their paths. A link that leads nowhere has a defect.
  bool is_npy = false;
};

/// Says what the file is, and what to do, if it is of no kind that can be read.
Listing list_file(const std::string& file);

/// The array as its file has it now.
Array find_array(const std::string& file, const std::string& path);

/// "(300, 60, 114)"
std::string format_shape(const std::vector<Index>& shape);

}  // namespace whorl::io::detail
