// Copies attributes and the values of data sets from one HDF5 file to another, whatever their type. H5Ocopy cannot do
// this, because it does not translate the references inside lists and compounds, of which dimension scales are made.
#pragma once

#include <whorl/io/restore/hdf5_objects.h>

#include <map>

namespace whorl::io::detail {

/// Tries to read the selected values of a data set.
bool can_copy_values(hid_t data_set, const Hyperslab& selected);

/// The caller must hold `hdf5::lock()`. Failures throw an `hdf5::Failure`.
class ValueCopier {
 public:
  /// `copy` is the file that is written.
  explicit ValueCopier(hid_t copy) : copy_(copy) {}

  /// Says where an object's copy lies. A reference to any other object becomes a null reference.
  void add_object(const hdf5::ObjectId& original, const std::string& path);
  bool has_object(const hdf5::ObjectId& original) const { return paths_.contains(original); }
  const std::string& path_of(const hdf5::ObjectId& original) const { return paths_.at(original); }

  /// Copies a named type, and returns the copy, which has no name yet.
  hid_t add_named_type(hid_t original);
  /// Returns the type with which to create the copy of a data set or attribute of this type.
  hdf5::Handle type_for(hid_t original) const;

  void copy_attribute(hid_t original, const std::string& name, hid_t copy) const;
  /// Chunks that were never written stay so.
  void copy_values(hid_t original, const Hyperslab& selected, hid_t copy) const;

 private:
  /// Rewrites the references in one value that was read from `holder`. Returns false if a target has no copy.
  bool translate(hid_t type, std::byte* value, hid_t holder, const std::string& file) const;
  bool translate_reference(hid_t type, std::byte* value, hid_t holder, const std::string& file) const;

  hid_t copy_;
  std::map<hdf5::ObjectId, std::string> paths_;
  std::map<hdf5::ObjectId, hdf5::Handle> named_types_;
};

}  // namespace whorl::io::detail
