// The formats that Whorl reads, and telling files apart by their contents, whatever their names.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/input_file.h>

namespace whorl::io::detail {

struct DataModel;

/// A format whose files describe themselves. A new one needs an entry in the table of file_kinds.cpp.
struct Format {
  FileFormat id;
  std::string_view name;
  bool (*recognises)(const InputFile&);  ///< Null for a format whose data is a folder.
  void (*list)(Listing&);                ///< Fills in the arrays of `Listing::file`.
  /// Set for a format that Whorl cannot write. Its files are restored as NetCDF-4, from this description.
  DataModel (*read_model)(const std::string&) = nullptr;
};

/// Returns the format of a file or a folder, or null if it has no known one.
const Format* format_of(const std::string& path);
/// Returns null for raw files.
const Format* format_with(FileFormat id);

bool is_hdf5(const InputFile& file);
bool is_npy(const InputFile& file);

/// For a file of no known format, throws an InputError that names its kind and says what to do.
[[noreturn]] void refuse_kind(const InputFile& file);

void list_npy(Listing& listing);

}  // namespace whorl::io::detail
