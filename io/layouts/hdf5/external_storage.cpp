#include <fmt/format.h>
#include <whorl/io/layouts/hdf5/external_storage.h>

#include <cstdlib>
#include <filesystem>

namespace whorl::io::detail {
namespace {

/// Returns the folder in which a raw file lies: that of HDF5's variable, of the HDF5 file, or the working folder.
std::filesystem::path folder_of_raw_file(const std::string& name, const std::filesystem::path& holder) {
  std::vector<std::filesystem::path> folders{holder.parent_path(), ""};
  if (const char* prefix = std::getenv("HDF5_EXTFILE_PREFIX"))
    folders.insert(folders.begin(), hdf5::with_origin(prefix, holder));
  const auto found =
      std::ranges::find_if(folders, [&](const auto& folder) { return stamp_if_any(folder / name).has_value(); });
  return found != folders.end() ? *found : holder.parent_path();
}

}  // namespace

ExternalStorage ExternalStorage::of(hid_t data_set, hid_t properties) {
  ExternalStorage storage;
  const int count = H5Pget_external_count(properties);
  if (count <= 0) return storage;
  const hsize_t needed = H5Sget_simple_extent_npoints(*hdf5::Handle(H5Dget_space(data_set))) *
                         H5Tget_size(*hdf5::Handle(H5Dget_type(data_set)));
  hsize_t start = 0;
  for (int i = 0; i < count && start < needed; ++i) {
    std::array<char, 4096> name{};
    off_t offset = 0;
    hsize_t room = 0;
    H5Pget_external(properties, i, name.size() - 1, name.data(), &offset, &room);
    if (room == 0) continue;
    const std::filesystem::path folder = folder_of_raw_file(name.data(), hdf5::file_holding(data_set));
    if (std::filesystem::path(name.data()).is_relative()) storage.folder = folder;
    const std::string file = folder / name.data();
    const hsize_t bytes = std::min(room, needed - start);
    if (const std::optional<FileStamp> stamp = stamp_if_any(file); !stamp) {
      storage.defect = fmt::format("its values are in {}, which is missing", file);
    } else if (offset < 0 || offset > stamp->bytes || std::cmp_greater(bytes, stamp->bytes - offset)) {
      storage.defect = fmt::format("its values are in {}, which is truncated: it has {} bytes, and needs {}", file,
                                   stamp->bytes, bytes + offset);
    }
    const auto length = static_cast<Index>(bytes);
    storage.records.push_back(
        {.start = static_cast<Index>(start), .first_byte = offset, .bytes = length, .stride = length, .file = file});
    start += bytes;
  }
  if (start < needed) storage.defect = "its external files hold only a part of it";
  return storage;
}

hdf5::Handle open_with_storage(hid_t location, const std::string& path) {
  hdf5::Handle object(H5Oopen(location, path.c_str(), H5P_DEFAULT));
  if (!object.valid() || H5Iget_type(*object) != H5I_DATASET) return object;
  const std::string folder = ExternalStorage::of(*object, *hdf5::Handle(H5Dget_create_plist(*object))).folder;
  if (folder.empty()) return object;
  object.close();  // HDF5 refuses another prefix for a data set that is open
  const hdf5::Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_efile_prefix(*access, folder.c_str());
  return hdf5::Handle(H5Dopen2(location, path.c_str(), *access));
}

}  // namespace whorl::io::detail
