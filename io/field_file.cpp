#include <whorl/core/check.h>
#include <whorl/io/field_file.h>
#include <whorl/io/hdf5_access.h>

#include <algorithm>

namespace whorl::io {
namespace {

using hdf5::Handle;
using Attributes = std::map<std::string, std::string>;

constexpr int format_version = 1;
constexpr const char* version_attribute = "whorl_format_version";

/// Writes all but the values, and leaves one run of bytes for them.
class Skeleton {
 public:
  explicit Skeleton(const AtomicFile& file)
      : path_(file.target()),
        access_(hdf5::unlocked_access()),
        file_(checked(H5Fcreate(file.temporary_path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, *access_))) {}

  void describe(const Attributes& text_attributes) const {
    set_attribute(*file_, version_attribute, H5T_NATIVE_INT, &format_version);
    for (const auto& [name, text] : text_attributes) set_text(*file_, name, text);
  }

  /// Returns where the values start.
  std::size_t add_data_set(const std::string& name, const Shape& shape, int dimensions) const {
    const Extent extent = shape.space();
    std::vector<hsize_t> sizes{static_cast<hsize_t>(shape.n), static_cast<hsize_t>(shape.c)};
    sizes.insert(sizes.end(), extent.end() - dimensions, extent.end());
    const Handle space(H5Screate_simple(2 + dimensions, sizes.data(), nullptr));
    const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_alloc_time(*properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(*properties, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(*properties, false);  // so that equal contents make equal files
    const Handle data_set(
        checked(H5Dcreate2(*file_, name.c_str(), H5T_NATIVE_FLOAT, *space, H5P_DEFAULT, *properties, H5P_DEFAULT)));
    set_text(*data_set, "axes", "nc" + std::string("zyx").substr(3 - dimensions));
    return checked(static_cast<Index>(H5Dget_offset(*data_set)));
  }

  void close() { checked(file_.close() ? 0 : -1); }

 private:
  template <class Result>
  Result checked(Result result) const {
    if (result < 0) fail("Cannot write {}: {}.", path_, hdf5::last_error());
    return result;
  }

  void set_attribute(hid_t object, const std::string& name, hid_t type, const void* value) const {
    const Handle scalar(H5Screate(H5S_SCALAR));
    const Handle attribute(checked(H5Acreate2(object, name.c_str(), type, *scalar, H5P_DEFAULT, H5P_DEFAULT)));
    checked(H5Awrite(*attribute, type, value));
  }

  /// Of variable length, which h5py gives back as `str` and which has no limit of 64 KiB.
  void set_text(hid_t object, const std::string& name, const std::string& text) const {
    const Handle type(H5Tcopy(H5T_C_S1));
    H5Tset_size(*type, H5T_VARIABLE);
    H5Tset_cset(*type, H5T_CSET_UTF8);
    const char* letters = text.c_str();
    set_attribute(object, name, *type, static_cast<const void*>(&letters));
  }

  std::string path_;
  Handle access_;
  Handle file_;
};

/// Meets a full disk or a limit on file size before HDF5 does: after failing to close a file, it crashes at exit.
void try_out_room(AtomicFile& file, const Shape& shape, const Attributes& text_attributes) {
  std::size_t skeleton_bytes = std::size_t{1} << 14U;
  for (const auto& [name, text] : text_attributes) skeleton_bytes += 2 * (name.size() + text.size()) + 256;
  file.write_at(shape.size() * sizeof(float), std::vector<std::byte>(skeleton_bytes));
}

}  // namespace

FieldWriter::FieldWriter(const std::filesystem::path& path, const std::string& dataset_name, const Shape& shape,
                         int dimensions, const Attributes& text_attributes)
    : file_(path), shape_(shape) {
  const bool positive = std::min({shape.n, shape.d, shape.h, shape.w, shape.c}) > 0;
  const bool planar = dimensions == 2 && shape.d == 1;
  const bool linear = dimensions == 1 && shape.d == 1 && shape.h == 1;
  require(positive && (dimensions == 3 || planar || linear), "Cannot write {}: {} is no shape with {} space axes.",
          path.string(), shape, dimensions);
  written_.resize(shape.n);
  try_out_room(file_, shape, text_attributes);

  const auto lock = hdf5::lock();
  Skeleton skeleton(file_);
  skeleton.describe(text_attributes);
  data_start_ = skeleton.add_data_set(dataset_name, shape, dimensions);
  skeleton.close();
}

// The values bypass HDF5, so that writing them holds up no reader and failures keep their cause.
void FieldWriter::write(Index sample, std::span<const float> channels_last) {
  const Index cells = volume(shape_.space());
  require(sample >= 0 && sample < shape_.n && std::ssize(channels_last) == cells * shape_.c,
          "Cannot write {} values as sample {} of {}, whose shape is {}.", channels_last.size(), sample,
          file_.target().string(), shape_);
  std::vector<float> channel(cells);
  for (Index c = 0; c < shape_.c; ++c) {
    for (Index cell = 0; cell < cells; ++cell) channel[cell] = channels_last[cell * shape_.c + c];
    file_.write_at(data_start_ + (sample * shape_.c + c) * cells * sizeof(float), std::as_bytes(std::span(channel)));
  }
  written_[sample] = true;
}

void FieldWriter::commit() {
  const auto missing = std::ranges::find(written_, false);
  if (missing != written_.end()) {
    fail("Cannot finish {}: sample {} was never written.", file_.target().string(), missing - written_.begin());
  }
  file_.commit();
}

Attributes read_text_attributes(const std::filesystem::path& path) {
  const auto lock = hdf5::lock();
  const Handle file = hdf5::open_file(path);
  if (H5Aexists(*file, version_attribute) > 0) {
    const Handle attribute(H5Aopen(*file, version_attribute, H5P_DEFAULT));
    const Handle space(H5Aget_space(*attribute));
    int version = 0;
    require(H5Sget_simple_extent_npoints(*space) == 1 && H5Aread(*attribute, H5T_NATIVE_INT, &version) >= 0,
            "{} is damaged: its {} is not a number.", path.string(), version_attribute);
    require(version <= format_version, "{} has format version {}, but this Whorl reads only up to {}. Update Whorl.",
            path.string(), version, format_version);
  }
  Attributes attributes;
  const auto note = [](hid_t root, const char* name, const H5A_info_t*, void* found) -> herr_t {
    if (auto text = hdf5::text_attribute(root, name)) static_cast<Attributes*>(found)->emplace(name, std::move(*text));
    return 0;
  };
  if (H5Aiterate2(*file, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &attributes) < 0) {
    fail<InputError>("{} is damaged: {}.", path.string(), hdf5::last_error());
  }
  return attributes;
}

}  // namespace whorl::io
