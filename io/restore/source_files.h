// What an archive records of the files that its fields came from, so that those files can be written again.
#pragma once

#include <whorl/io/restore/remarks.h>
#include <whorl/io/select/block.h>
#include <whorl/io/support/stored_type.h>

#include <filesystem>

namespace whorl::io::detail {

/// The sizes, in bytes as stored, up to which an archive carries the arrays that it does not encode.
namespace carried_limits {
constexpr double mib = 1 << 20;
constexpr double array_of_any_kind = 1 * mib;
constexpr double array = 64 * mib;       ///< For a coordinate or a series, and for an array within `share_of_fields`.
constexpr double share_of_fields = 0.1;  ///< Of the size of the file's encoded fields.
constexpr double file = 128 * mib;       ///< For all the arrays of one file.
constexpr double archive = 512 * mib;    ///< For all that one archive carries, once it is compressed.

/// Whether an array that is no coordinate or series is small enough, beside encoded fields of that size.
constexpr bool allow(double bytes, double field_bytes) {
  return bytes <= array_of_any_kind || (bytes <= array && bytes <= share_of_fields * field_bytes);
}
}  // namespace carried_limits

/// What becomes of the components of a field that the selection does not take.
enum class OtherComponents : std::uint8_t {
  cut,         ///< The user has asked to do without them.
  carried,     ///< They are carried along unchanged.
  too_large,   ///< They are wanted, but too large to carry along.
  inexact,     ///< They are wanted, but have a foreign type or are computed, so that they cannot be read exactly.
  unreadable,  ///< They are wanted, but a source of the virtual data set is missing.
};

/// An input file, and the fields that a data set reads from it. It points into that data set.
struct Source {
  struct Part {
    const Block* block;
    const Field* field;
  };

  std::string file;
  std::vector<Part> parts;
  OtherComponents other_components = OtherComponents::cut;

  FileFormat format() const { return parts.front().field->array.format; }
  /// Whether the file is one array of plain bytes.
  bool is_plain() const { return format() == FileFormat::npy || format() == FileFormat::raw; }
  /// Returns the field with the selection that its restored file holds.
  Field restored(Field field) const;
  /// Returns words such as "only the components 0:2 of 3" if wanted ones are left out, and otherwise nothing.
  std::string shortfall_of(const Field& field) const;
};

/// Returns the data's files in the order of their first samples. The data must consist of whole blocks.
/// With `wants_all_components`, the components that the selection does not take are carried along where they are small.
std::vector<Source> sources_of(const Dataset& data, bool wants_all_components = false);

/// Reads no value of a field.
std::vector<Remark> remarks_on(const Source& source);

/// An array of a restored file, and where its values lie among an archive's samples and channels.
struct SourceField {
  std::string path;
  Indices shape;             ///< After any slice.
  std::vector<int> letters;  ///< For each axis, its index in `SourceFiles::axes`, or `no_letter`.
  Indices counts;            ///< `Block::counts`. The samples count through the sample letters.
  Index first_sample = 0;
  Index first_channel = 0;
  /// Set if other components are carried along. The encoded values then lie in a larger array, with these first indices
  /// and steps.
  Indices whole_shape;
  Indices firsts;
  Indices steps;
};

struct SourceFile {
  std::string name;            ///< Relative to the folder that held all the inputs.
  std::string converted_from;  ///< The name of the file's format, if it is restored as NetCDF-4 instead.
  std::vector<SourceField> fields;
  std::string packed_skeleton;
  /// The index of an earlier file, or -1. The skeleton is then stored as its XOR with the skeleton of that file.
  Index base = -1;
  std::string packed_components;  ///< From `pack_other_components`.

  /// Returns `name`, with the ending .nc for a Zarr store.
  std::string restored_name() const { return converted_from == "Zarr" ? name + ".nc" : name; }
};

struct SourceFiles {
  std::string axes;  ///< `Selection::axes`.
  Shape shape;       ///< Of all the archive's fields.
  StoredTypes types;
  std::vector<SourceFile> files;
  /// Filled in by `capture`, with files named as in `files`. It is no part of `to_bytes`, so that it can be read alone.
  std::vector<Remark> left_out;

  struct Request {
    std::function<std::string(const std::string&)> name_of;  ///< Gives each file's name in the archive.
    bool wants_all_components = false;                       ///< As for `sources_of`.
    std::vector<Remark> files_left_out;                      ///< The whole files to record as left out.
  };

  /// Reads all but the encoded values from the data's files.
  static SourceFiles capture(const Dataset& data, const Request& request);

  std::string to_bytes() const;
  /// Throws an InputError that names `archive` unless the bytes describe fields that fit `shape`, in files whose
  /// names stay inside a folder.
  static SourceFiles from_bytes(std::string_view bytes, const std::string& archive);

  /// Returns the bytes of the file without its fields' values.
  std::string skeleton(const SourceFile& file, const std::string& archive) const;

  Range samples_of(const SourceField& field) const;
  Role role_of_axis(const SourceField& field, std::size_t axis) const;
};

/// Whether a path names a file below the folder to which it is appended.
bool stays_inside(const std::filesystem::path& name);

}  // namespace whorl::io::detail
