#include <whorl/core/check.h>
#include <whorl/io/layouts/catalog.h>
#include <whorl/io/write/metadata_writer.h>
#include <whorl/io/write/stream_file.h>

#include <algorithm>
#include <utility>

namespace whorl::io {

StreamWriter::StreamWriter(const std::filesystem::path& path, std::map<std::string, std::string> attributes)
    : file_(path), attributes_(std::move(attributes)), start_(head_for(1).size()) {}

void StreamWriter::append(std::string_view bytes) {
  file_.write_at(start_ + size_, std::as_bytes(std::span(bytes)));
  size_ += std::ssize(bytes);
}

void StreamWriter::restart() {
  if (std::exchange(size_, 0) > 0) std::filesystem::resize_file(file_.temporary_path(), 0);
}

// HDF5 writes the metadata into a separate sparse file. The length changes a number in it, but not its size.
std::string StreamWriter::head_for(Index bytes) const {
  AtomicFile scratch = file_.scratch();
  // Meets a full disk before HDF5 does, which would crash on it.
  scratch.write_at(0, std::vector<std::byte>(std::size_t{1} << 14U));
  const auto lock = hdf5::lock();
  detail::MetadataWriter metadata(scratch, attributes_, detail::MetadataWriter::Texts::fixed,
                                  detail::coded_format_version);
  const std::size_t start = metadata.add_data_set(StoredBytes::stream, H5T_NATIVE_UINT8, {bytes});
  metadata.close();
  const detail::InputFile written(scratch.temporary_path());
  if (written.size() != start + bytes)
    fail("Cannot write {}: this HDF5 library lays it out in an unknown way.", file_.target().string());
  return written.read(0, start);
}

void StreamWriter::commit() {
  const std::string head = head_for(size_);
  if (head.size() != start_)
    fail("Cannot write {}: this HDF5 library lays it out in an unknown way.", file_.target().string());
  file_.write_at(0, std::as_bytes(std::span(head)));
  file_.commit();
}

std::optional<StoredBytes> StoredBytes::find(const std::string& file, const std::string& name) {
  const std::vector<detail::Array> arrays = detail::list_file(file).arrays;
  const auto array = std::ranges::find(arrays, name, &detail::Array::path);
  if (array == arrays.end()) return std::nullopt;
  require(array->defect.empty(), "{} is damaged: {}.", array->title(), array->defect);
  require(array->storage == detail::Storage::c_order && array->type.bytes == 1 && array->shape.size() == 1,
          "{} is not one plain run of bytes. If the file was repacked, undo that with h5repack -l CONTI -f NONE.",
          array->title());
  StoredBytes bytes;
  bytes.file_ = std::make_shared<detail::InputFile>(file);
  bytes.start_ = array->first_byte;
  bytes.size_ = array->shape[0];
  require(bytes.size_ <= static_cast<Index>(bytes.file_->size()), "{} is damaged: it is shorter than its {}.", file,
          name);
  return bytes;
}

}  // namespace whorl::io
