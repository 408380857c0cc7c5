#include <fcntl.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/write/checked_file.h>
#include <whorl/io/write/chunk_shape.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace whorl::io::detail {
namespace {

/// These are more than HDF5 takes.
constexpr Index root_bytes = Index{1} << 14;
constexpr Index bytes_for_each_object = 2048;
constexpr Index bytes_for_each_chunk = 160;

Index bytes_for(const CheckedFile::Attributes& attributes) {
  Index bytes = 0;
  for (const auto& [name, text] : attributes) bytes += 2 * (std::ssize(name) + std::ssize(text)) + 256;
  return bytes;
}

/// HDF5 empties a file as it creates it, so the room for its first bytes can only be tried out.
AtomicFile& with_room_tried_out(AtomicFile& file, Index bytes) {
  file.write_at(0, std::vector<std::byte>(bytes));
  return file;
}

}  // namespace

CheckedFile::CheckedFile(AtomicFile& file, const Attributes& attributes, MetadataWriter::Texts texts, Index value_bytes)
    : file_(file),
      metadata_(with_room_tried_out(file, root_bytes + bytes_for(attributes)), attributes, texts),
      needed_(root_bytes + bytes_for(attributes)) {
  reserve(needed_ + value_bytes);
}

void CheckedFile::reserve(Index bytes) {
  if (bytes <= reserved_) return;
  const int descriptor = open(file_.temporary_path().c_str(), O_RDWR | O_CLOEXEC);
  int code = descriptor < 0 ? errno : EINTR;
  while (descriptor >= 0 && code == EINTR) code = posix_fallocate(descriptor, reserved_, bytes - reserved_);
  if (descriptor >= 0) ::close(descriptor);
  // Some file systems cannot reserve room.
  if (code != 0 && code != EOPNOTSUPP && code != EINVAL)
    fail("Cannot write {}: {}.", file_.target().string(), std::generic_category().message(code));
  reserved_ = bytes;
}

void CheckedFile::add(const std::string& path, hid_t type, const Indices& shape, const Indices& box,
                      const Attributes& attributes) {
  const auto value_bytes = static_cast<Index>(H5Tget_size(type));
  const Indices chunk = product(shape) > 0 ? chunk_shape_for(shape, box, value_bytes) : Indices();
  Index chunks = 1;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) chunks *= divide_up(shape[axis], chunk[axis]);
  needed_ += chunks * (product(chunk) * value_bytes + bytes_for_each_chunk) + bytes_for(attributes) +
             bytes_for_each_object * (1 + std::ranges::count(path, '/'));
  reserve(needed_);
  metadata_.add_chunked_data_set(path, type, shape, chunk, attributes);
  // A chunk that takes several boxes waits for them in memory.
  cache_bytes_[path] = std::ranges::equal(chunk, box, std::less_equal()) ? 0 : Index{1} << 20;
}

void CheckedFile::write(const std::string& path, const Hyperslab& slab, const void* values) {
  const Indices counts = counts_of(slab);
  if (product(counts) == 0) return;
  hdf5::Handle& data_set = open_[path];
  if (!data_set.valid()) {
    const hdf5::Handle access(H5Pcreate(H5P_DATASET_ACCESS));
    H5Pset_chunk_cache(*access, 1009, cache_bytes_.at(path), 1);
    data_set = hdf5::Handle(metadata_.checked(H5Dopen2(metadata_.file(), path.c_str(), *access)));
  }
  const Indices firsts = firsts_of(slab);
  const std::vector<hsize_t> start(firsts.begin(), firsts.end());
  const std::vector<hsize_t> sizes(counts.begin(), counts.end());
  const hdf5::Handle type(H5Dget_type(*data_set));
  const hdf5::Handle in_file(H5Dget_space(*data_set));
  const hdf5::Handle in_memory(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
  metadata_.checked(H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, start.data(), nullptr, sizes.data(), nullptr));
  metadata_.checked(H5Dwrite(*data_set, *type, *in_memory, *in_file, H5P_DEFAULT, values));
}

void CheckedFile::release(const std::string& path) {
  if (auto entry = open_.extract(path)) metadata_.checked(entry.mapped().close() ? 0 : -1);
}

void CheckedFile::close() {
  while (!open_.empty()) release(std::string(open_.begin()->first));
  hsize_t bytes = 0;
  metadata_.checked(H5Fflush(metadata_.file(), H5F_SCOPE_LOCAL));
  metadata_.checked(H5Fget_filesize(metadata_.file(), &bytes));
  metadata_.close();
  // HDF5 does not know of the room that was reserved and not used.
  if (std::filesystem::file_size(file_.temporary_path()) > bytes)
    std::filesystem::resize_file(file_.temporary_path(), bytes);
}

}  // namespace whorl::io::detail
