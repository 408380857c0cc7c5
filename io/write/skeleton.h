#pragma once

#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/support/atomic_file.h>

#include <map>

namespace whorl::io::detail {

/// Writes all of an HDF5 file but the values, and leaves one run of bytes for those of each data set. Hold HDF5's lock.
class Skeleton {
 public:
  using Attributes = std::map<std::string, std::string>;

  /// Texts of variable length are `str` to h5py and may be long, but the first costs 4 KiB.
  enum class Texts : std::uint8_t { variable, fixed };

  /// The root gets these attributes and the format's version.
  Skeleton(const AtomicFile& file, const Attributes& attributes, Texts texts = Texts::variable);

  /// Returns where the values start.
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
