// Writes an HDF5 file's metadata, in the format of HDF5 1.10, whose headers and indexes have checksums.
#pragma once

#include <whorl/io/layouts/format_version.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/support/atomic_file.h>

#include <map>

namespace whorl::io::detail {

/// Creates groups, attributes and data sets, but writes no values. The caller must hold `hdf5::lock()`.
class MetadataWriter {
 public:
  using Attributes = std::map<std::string, std::string>;

  /// h5py reads variable-length strings as `str`, but they lie in a heap that has no checksum and takes 4 KiB. A fixed
  /// one lies in its object's header, unless it is longer than `longest_fixed_text`.
  enum class Texts : std::uint8_t { variable, fixed };
  static constexpr std::size_t longest_fixed_text = 60'000;

  /// The root gets these attributes and the format's version.
  MetadataWriter(const AtomicFile& file, const Attributes& attributes, Texts texts = Texts::variable,
                 int version = format_version);

  /// Allocates a contiguous data set, and returns the byte offset of its values in the file.
  std::size_t add_data_set(const std::string& path, hid_t type, const std::vector<Index>& shape,
                           const Attributes& attributes = {}) const;
  /// Adds a data set whose chunks have Fletcher-32 checksums. `chunk` is empty if the data set is.
  void add_chunked_data_set(const std::string& path, hid_t type, const std::vector<Index>& shape,
                            const std::vector<Index>& chunk, const Attributes& attributes) const;
  void close();

  hid_t file() const { return *file_; }

  /// Returns the result of an HDF5 call, or throws its error.
  hid_t checked(hid_t result) const;

 private:
  hdf5::Handle create(const std::string& path, hid_t type, const std::vector<Index>& shape, hid_t properties,
                      const Attributes& attributes) const;
  void set_attribute(hid_t object, const std::string& name, hid_t type, const void* value) const;
  void set_texts(hid_t object, const Attributes& attributes) const;

  std::string path_;
  Texts texts_;
  hdf5::Handle file_;
};

}  // namespace whorl::io::detail
