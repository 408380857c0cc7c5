// A thin wrapper of the HDF5 C library: owning handles, a global lock, and readable errors. It is private to io.
#pragma once

#include <hdf5.h>
#include <whorl/core/shape.h>

#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whorl::io::hdf5 {

/// Hold this lock for every HDF5 call, since many builds of the library are not thread-safe. The lock is recursive.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

/// Owns an HDF5 identifier. A negative identifier, which is how HDF5 reports failure, makes an invalid handle.
class Handle {
 public:
  explicit Handle(hid_t id = H5I_INVALID_HID) : id_(id) {}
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

/// Opens a file read-only. The error says whether the file is missing, of another format, or truncated.
Handle open_file(const std::string& path);

/// Returns nothing if the attribute is absent or is not a single string.
std::optional<std::string> text_attribute(hid_t object, const std::string& name);

/// Both return an empty list if the attribute is absent or has another type. Booleans count as numbers.
std::vector<std::string> texts_attribute(hid_t object, const std::string& name);
std::vector<double> numbers_attribute(hid_t object, const std::string& name);

/// Returns the string from an HDF5 getter that reports the length when it is called with a null buffer.
template <class Get>
std::string text_from(const Get& get) {
  std::string text(std::max<ssize_t>(get(nullptr, 0), 0), '\0');
  get(text.data(), text.size() + 1);
  return text;
}

std::string file_holding(hid_t object);
std::vector<Index> shape_of(hid_t space);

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
