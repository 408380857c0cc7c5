// Writes snapshots to the HDF5 file that docs/reference/formats.md describes.
#pragma once

#include <hdf5.h>
#include <whorl/apps/les/simulation.h>
#include <whorl/io/support/atomic_file.h>

#include <string>
#include <utility>
#include <vector>

namespace whorl::les {

/// The file appears under its name only once it is committed.
class SnapshotFile {
 public:
  explicit SnapshotFile(const Settings& settings);

  void write(Index snapshot, const Velocity& velocity);
  void commit();

 private:
  /// Owns an HDF5 identifier of any kind.
  class Handle {
   public:
    explicit Handle(hid_t id) : id_(id) {}
    ~Handle() { close(); }
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;

    hid_t id() const { return id_; }
    herr_t close() { return id_ < 0 ? 0 : H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)); }

   private:
    hid_t id_;
  };

  hid_t check(hid_t result) const;
  hid_t create_file() const;
  hid_t create_data_set(const char* name, hid_t type, const std::vector<hsize_t>& shape) const;
  void write_axis(const char* name, Index count, double first, double spacing) const;
  void write_attribute(const Handle& owner, const char* name, hid_t type, const void* value) const;
  void write_text(const Handle& owner, const char* name, const std::string& text) const;
  void write_settings(const Settings& settings) const;

  hsize_t size_;
  io::AtomicFile atomic_;
  Handle file_;
};

}  // namespace whorl::les
