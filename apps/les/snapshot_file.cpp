#include <whorl/apps/les/snapshot_file.h>
#include <whorl/core/check.h>

#include <array>

namespace whorl::les {
namespace {

constexpr Index format_version = 1;
constexpr std::array<const char*, 3> component_names{"u", "v", "w"};

}  // namespace

SnapshotFile::SnapshotFile(const Settings& settings)
    : size_(settings.written_size()), atomic_(settings.out), file_(create_file()) {
  write_settings(settings);
  for (const char* axis : {"x", "y", "z"})
    write_axis(axis, settings.written_size(), 0, grid_spacing(settings.written_size()));
  write_axis("t", settings.snapshots, settings.spin_up, settings.interval);
  const std::vector<hsize_t> shape{static_cast<hsize_t>(settings.snapshots), size_, size_, size_};
  for (const char* name : component_names) {
    write_text(Handle(create_data_set(name, H5T_IEEE_F32LE, shape)), "axes", "tzyx");
  }
}

void SnapshotFile::write(Index snapshot, const Velocity& velocity) {
  const std::array<hsize_t, 4> start{static_cast<hsize_t>(snapshot), 0, 0, 0};
  const std::array<hsize_t, 4> count{1, size_, size_, size_};
  const Handle in_memory(check(H5Screate_simple(count.size(), count.data(), nullptr)));
  for (int axis = 0; axis < 3; ++axis) {
    Handle data_set(check(H5Dopen2(file_.id(), component_names[axis], H5P_DEFAULT)));
    const Handle in_file(check(H5Dget_space(data_set.id())));
    check(H5Sselect_hyperslab(in_file.id(), H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
    check(H5Dwrite(data_set.id(), H5T_NATIVE_DOUBLE, in_memory.id(), in_file.id(), H5P_DEFAULT, velocity[axis].data()));
    check(data_set.close());
  }
}

void SnapshotFile::commit() {
  check(file_.close());
  atomic_.commit();
}

hid_t SnapshotFile::check(hid_t result) const {
  if (result < 0) fail("Cannot write {}. Check that its disk and your quota have room.", atomic_.target().string());
  return result;
}

hid_t SnapshotFile::create_file() const {
  H5dont_atexit();                              // HDF5 crashes at exit if it has failed to close a file on a full disk
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // one message instead of HDF5's stack trace
  return check(H5Fcreate(atomic_.temporary_path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
}

hid_t SnapshotFile::create_data_set(const char* name, hid_t type, const std::vector<hsize_t>& shape) const {
  const Handle space(check(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr)));
  return check(H5Dcreate2(file_.id(), name, type, space.id(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
}

void SnapshotFile::write_axis(const char* name, Index count, double first, double spacing) const {
  std::vector<double> values(count);
  for (Index i = 0; i < count; ++i) values[i] = first + static_cast<double>(i) * spacing;
  Handle data_set(create_data_set(name, H5T_IEEE_F64LE, {values.size()}));
  check(H5Dwrite(data_set.id(), H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  check(data_set.close());
}

void SnapshotFile::write_attribute(const Handle& owner, const char* name, hid_t type, const void* value) const {
  const Handle scalar(check(H5Screate(H5S_SCALAR)));
  const Handle attribute(check(H5Acreate2(owner.id(), name, type, scalar.id(), H5P_DEFAULT, H5P_DEFAULT)));
  check(H5Awrite(attribute.id(), type, value));
}

/// Writes a string of variable length, which h5py reads as text and not as bytes.
void SnapshotFile::write_text(const Handle& owner, const char* name, const std::string& text) const {
  const Handle type(check(H5Tcopy(H5T_C_S1)));
  check(H5Tset_size(type.id(), H5T_VARIABLE));
  const char* characters = text.c_str();
  write_attribute(owner, name, type.id(), static_cast<const void*>(&characters));
}

void SnapshotFile::write_settings(const Settings& settings) const {
  const Physics physics = settings.physics();
  write_text(file_, "format", "whorl-les");
  write_attribute(file_, "format_version", H5T_NATIVE_INT64, &format_version);
  write_attribute(file_, "size", H5T_NATIVE_INT64, &settings.size);
  write_text(file_, "initial", settings.initial);
  write_attribute(file_, "seed", H5T_NATIVE_UINT64, &settings.seed);
  write_attribute(file_, "smagorinsky", H5T_NATIVE_DOUBLE, &physics.smagorinsky);
  write_attribute(file_, "viscosity", H5T_NATIVE_DOUBLE, &physics.viscosity);
  write_attribute(file_, "power", H5T_NATIVE_DOUBLE, &physics.power);
  write_attribute(file_, "energy", H5T_NATIVE_DOUBLE, &physics.energy);
  write_attribute(file_, "cfl", H5T_NATIVE_DOUBLE, &settings.cfl);
  write_attribute(file_, "spin_up", H5T_NATIVE_DOUBLE, &settings.spin_up);
  write_attribute(file_, "snapshots", H5T_NATIVE_INT64, &settings.snapshots);
  write_attribute(file_, "interval", H5T_NATIVE_DOUBLE, &settings.interval);
}

}  // namespace whorl::les
