// A thin wrapper of the HDF5 C library: owning handles, a global lock, and readable errors. It is private to io.
#pragma once

#include <hdf5.h>
#include <whorl/core/shape.h>
#include <whorl/io/layouts/attribute.h>
#include <whorl/io/support/crash_guard.h>
#include <whorl/io/support/hyperslab.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whorl::io::hdf5 {

/// Hold this lock for every HDF5 call, since many builds of the library are not thread-safe. The lock is recursive.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

/// Holds the lock while a user's file is read, and guards against the library's crashes if that file is damaged.
class Reading {
 public:
  explicit Reading(std::string file) : guard_(std::move(file)) {}

 private:
  std::unique_lock<std::recursive_mutex> lock_ = lock();
  detail::CrashGuard guard_;
};

/// Owns an HDF5 identifier. A negative identifier, which is how HDF5 reports failure, makes an invalid handle.
class Handle {
 public:
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) { detail::CrashGuard::note_progress(); }
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() { close(); }

  bool valid() const { return id_ >= 0; }
  hid_t operator*() const { return id_; }

  /// Returns false on failure. That matters for a file, which HDF5 flushes as it closes.
  bool close() noexcept;

 private:
  hid_t id_;
};

/// Returns the reason why this thread's last HDF5 call failed.
std::string last_error();

/// Returns file access properties without file locks, which fail on many cluster file systems.
Handle unlocked_access();

/// Opens a file read-only, also while a single writer appends to it (SWMR).
/// The error says whether the file is missing, of another format, truncated, or too new for this library.
Handle open_file(const std::string& path);
/// Whether the object's file was opened while a writer appends to it.
bool is_growing(hid_t object);

/// Replaces a leading ${ORIGIN} in one of HDF5's search paths by the folder of the file that names another.
std::filesystem::path with_origin(std::string prefix, const std::filesystem::path& holder);

/// Booleans count as numbers. Throws an InputError, which gives only the cause, if the attribute cannot be read.
detail::Attribute attribute(hid_t object, const std::string& name);

/// Returns the string from an HDF5 getter that reports the length when it is called with a null buffer.
template <class Get>
std::string text_from(const Get& get) {
  std::string text(std::max<ssize_t>(get(nullptr, 0), 0), '\0');
  get(text.data(), text.size() + 1);
  return text;
}

std::string file_holding(hid_t object);
std::vector<Index> shape_of(hid_t space);
Handle space_of_shape(const detail::Indices& shape);
/// Returns the data set's space with the hyperslab selected.
Handle space_selecting(hid_t data_set, const detail::Hyperslab& slab);

struct FilterUse {
  H5Z_filter_t id;
  std::string name;
  Index first_setting;
};

/// Returns the filter pipeline in a data set's creation properties.
std::vector<FilterUse> filters_of(hid_t properties);
/// Returns the chunk shape in a data set's creation properties. It is empty if the data set is not chunked.
std::vector<Index> chunk_of(hid_t properties);

}  // namespace whorl::io::hdf5
