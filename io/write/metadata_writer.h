// Writes an HDF5 file's metadata, so that the raw data can be written without the library.
#pragma once

#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/support/atomic_file.h>

#include <map>

namespace whorl::io::detail {

/// Creates groups, attributes and contiguous data sets, but writes no values. The caller must hold `hdf5::lock()`.
class MetadataWriter {
 public:
  using Attributes = std::map<std::string, std::string>;

  /// h5py reads variable-length strings as `str`, and they may be long, but the first one adds 4 KiB to the file.
  enum class Texts : std::uint8_t { variable, fixed };

  /// The root gets these attributes and the format's version.
  MetadataWriter(const AtomicFile& file, const Attributes& attributes, Texts texts = Texts::variable);

  /// Allocates a data set, and returns the byte offset of its values in the file.
  std::size_t add_data_set(const std::string& path, hid_t type, const std::vector<Index>& shape,
                           const Attributes& attributes = {}) const;
  void close();

 private:
  template <class Result>
  Result checked(Result result) const;
  void set_attribute(hid_t object, const std::string& name, hid_t type, const void* value) const;
  void set_texts(hid_t object, const Attributes& attributes) const;

  std::string path_;
  Texts texts_;
  hdf5::Handle access_;
  hdf5::Handle file_;
};

}  // namespace whorl::io::detail
