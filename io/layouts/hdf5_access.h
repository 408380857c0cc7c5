// The HDF5 C library with ownership, one lock and errors for users. Private to this folder.
#pragma once

#include <hdf5.h>
#include <whorl/core/shape.h>

#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whorl::io::hdf5 {

/// Held round every HDF5 call, since many builds of the library are not thread-safe. May be nested.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

/// Owns any identifier. A negative one, which is how HDF5 reports failure, makes an invalid handle.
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

  /// False if that failed: closing a file also writes it.
  bool close() noexcept;

 private:
  hid_t id_;
};

/// Why this thread's last HDF5 call failed.
std::string last_error();

/// File access properties without file locks, which fail on many cluster file systems.
Handle unlocked_access();

/// Read-only. Says whether the file is missing, of another kind, or truncated.
Handle open_file(const std::string& path);

/// Nothing if the attribute is absent or is not one string.
std::optional<std::string> text_attribute(hid_t object, const std::string& name);

/// Empty if it is absent or of another kind. Booleans count as numbers.
std::vector<std::string> texts_attribute(hid_t object, const std::string& name);
std::vector<double> numbers_attribute(hid_t object, const std::string& name);

/// From a call that first says how long the text is.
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

// Of a data set's creation properties:
std::vector<FilterUse> filters_of(hid_t properties);
/// Empty unless it is chunked.
std::vector<Index> chunk_of(hid_t properties);

}  // namespace whorl::io::hdf5
