#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/tests/support/hdf5_files.h>

#include <functional>
#include <numeric>

namespace whorl::test {
namespace {

namespace fs = std::filesystem;
using io::hdf5::Handle;

hid_t checked(hid_t result) {
  if (result < 0) fail("write_hdf5: {}", io::hdf5::last_error());
  return result;
}

hid_t hdf5_type(StoredType type) {
  switch (type) {
    case StoredType::float64: return H5T_IEEE_F64LE;
    case StoredType::big_endian_float32: return H5T_IEEE_F32BE;
    case StoredType::int16: return H5T_STD_I16LE;
    case StoredType::int64: return H5T_STD_I64LE;
    default: return H5T_IEEE_F32LE;
  }
}

void set_axes(hid_t data_set, const std::string& axes) {
  const Handle type(H5Tcopy(H5T_C_S1));
  H5Tset_size(*type, axes.size() + 1);
  const Handle scalar(H5Screate(H5S_SCALAR));
  const Handle attribute(checked(H5Acreate2(data_set, "axes", *type, *scalar, H5P_DEFAULT, H5P_DEFAULT)));
  checked(H5Awrite(*attribute, *type, axes.c_str()));
}

}  // namespace

void write_hdf5(const fs::path& path, const std::string& name, const std::vector<Index>& shape,
                const std::vector<double>& values, const Storage& storage) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  const auto lock = io::hdf5::lock();
  const Handle file(checked(fs::exists(path) ? H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)
                                             : H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)));
  const auto rank = static_cast<int>(shape.size());
  const Handle space(H5Screate_simple(rank, std::vector<hsize_t>(shape.begin(), shape.end()).data(), nullptr));
  if (H5Sget_simple_extent_npoints(*space) != std::ssize(values)) fail("write_hdf5: the values do not fit the shape");

  const Handle linking(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(*linking, 1);
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  if (!storage.chunk.empty()) {
    checked(H5Pset_chunk(*layout, rank, std::vector<hsize_t>(storage.chunk.begin(), storage.chunk.end()).data()));
    H5Pset_deflate(*layout, 1);
  }
  const Handle data_set(
      checked(H5Dcreate2(*file, name.c_str(), hdf5_type(storage.type), *space, *linking, *layout, H5P_DEFAULT)));
  if (!values.empty()) checked(H5Dwrite(*data_set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  if (!storage.axes.empty()) set_axes(*data_set, storage.axes);
}

std::vector<double> counting(const std::vector<Index>& shape, double first) {
  std::vector<double> values(std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace whorl::test
