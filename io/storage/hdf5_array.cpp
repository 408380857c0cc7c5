// An array that needs the HDF5 library. Where its filters and type are common ones, the library only fetches the stored
// chunks, and the threads decode them. Anything else it reads itself, under its lock.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/layouts/hdf5/external_storage.h>
#include <whorl/io/layouts/hdf5/listing.h>
#include <whorl/io/layouts/hdf5/written_steps.h>
#include <whorl/io/storage/array_reader.h>
#include <whorl/io/storage/filters.h>
#include <whorl/io/storage/virtual_array.h>
#include <whorl/io/support/workers.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;

constexpr const char* unwritten = "that part was never written";

/// A chunk as it is stored; empty if it was never written. Throws an InputError that gives only the cause.
Bytes fetch_chunk(hid_t data_set, const Indices& corner, Index plain_bytes, std::uint32_t& skipped_filters) {
  const std::vector<hsize_t> offset(corner.begin(), corner.end());
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(data_set, offset.data(), &bytes) >= 0) {
    // No filter adds that much.
    require(bytes <= 2 * static_cast<hsize_t>(plain_bytes) + 4096, "it claims {} bytes", bytes);
    Bytes stored(bytes);
#if H5_VERSION_GE(2, 0, 0)
    if (bytes == 0 ||
        H5Dread_chunk2(data_set, H5P_DEFAULT, offset.data(), &skipped_filters, stored.data.get(), &stored.size) >= 0)
      return stored;
#else
    if (bytes == 0 || H5Dread_chunk(data_set, H5P_DEFAULT, offset.data(), &skipped_filters, stored.data.get()) >= 0)
      return stored;
#endif
  }
  // Which call fails for a chunk that is not there, and in which words, depends on the version and the kind of index.
  const std::string cause = hdf5::last_error();
  if (cause.find("not allocated") == std::string::npos && cause.find("isn't defined") == std::string::npos)
    throw InputError(cause);
  return {};
}

[[noreturn]] void fail_on_chunk(const Array& array, const Indices& corner, const InputError& cause) {
  fail<InputError>("The chunk at index [{}] of {} is damaged: {}. Copy the file again.", fmt::join(corner, ", "),
                   array.title(), cause.what());
}

class DecodedArray final : public OpenArray {
 public:
  DecodedArray(Array array, Handle data_set, Pipeline pipeline, ArrayReader& reader)
      : array_(std::move(array)),
        title_(array_.title()),
        data_set_(std::move(data_set)),
        pipeline_(std::move(pipeline)),
        reader_(reader) {}

  void read(const Hyperslab& slab, const Values& values) const override {
    const std::vector<Indices> corners = chunks_under(slab, array_.chunk);
    parallel_for(std::ssize(corners), [&](Index i) {
      const Overlap part = part_in_chunk(slab, corners[i], array_.chunk);
      const auto bytes = static_cast<Index>(pipeline_.chunk_bytes);
      if (const ChunkCache::Chunk chunk =
              reader_.cache().get(title_, corners[i], bytes, [&] { return load(corners[i]); })) {
        place(array_.type, chunk->data.get(), array_.chunk, part, slab, values);
      } else {
        reader_.leave_gap(array_, slab, part.in_slab, values, unwritten);
      }
    });
  }

 private:
  ChunkCache::Chunk load(const Indices& corner) const {
    try {
      std::uint32_t skipped = 0;
      Bytes stored = [&] {
        const hdf5::Reading reading(array_.file);
        return fetch_chunk(*data_set_, corner, static_cast<Index>(pipeline_.chunk_bytes), skipped);
      }();
      return stored.size > 0 ? std::make_shared<Bytes>(decode_chunk(pipeline_, skipped, std::move(stored))) : nullptr;
    } catch (const InputError& cause) {
      fail_on_chunk(array_, corner, cause);
    }
  }

  Array array_;
  std::string title_;
  Handle data_set_;
  Pipeline pipeline_;
  ArrayReader& reader_;
};

class LibraryArray final : public OpenArray {
 public:
  LibraryArray(Array array, Handle data_set, hid_t properties, ArrayReader& reader)
      : array_(std::move(array)), data_set_(std::move(data_set)), chunk_(hdf5::chunk_of(properties)), reader_(reader) {
    is_unwritten_ = H5Pget_layout(properties) == H5D_CONTIGUOUS && H5Pget_external_count(properties) <= 0 &&
                    H5Dget_storage_size(*data_set_) == 0;
    // The listing of a growing array has left out its unwritten steps.
    has_gaps_ = !chunk_.empty() && array_.completeness != Completeness::growing &&
                !has_all_chunks(*data_set_, array_.shape, chunk_);
  }

  void read(const Hyperslab& slab, const Values& values) const override {
    if (is_unwritten_) {
      reader_.leave_gap(array_, slab, whole(counts_of(slab)), values, unwritten);
      return;
    }
    const hdf5::Reading reading(array_.file);
    std::vector<Indices> missing = has_gaps_ ? chunks_under(slab, chunk_) : std::vector<Indices>();
    std::erase_if(missing, [&](const Indices& corner) { return is_written(corner); });
    read_all(slab, values);
    for (const Indices& corner : missing)
      reader_.leave_gap(array_, slab, part_in_chunk(slab, corner, chunk_).in_slab, values, unwritten);
  }

 private:
  /// Asked before the first read of the chunk, which would put one of fill values into the library's cache.
  bool is_written(const Indices& corner) const {
    CrashGuard::note_progress();
    if (const auto known = written_.find(corner); known != written_.end()) return known->second;
    try {
      std::uint32_t skipped = 0;
      return written_[corner] = fetch_chunk(*data_set_, corner, product(chunk_) * array_.type.bytes, skipped).size > 0;
    } catch (const InputError& cause) {
      fail_on_chunk(array_, corner, cause);
    }
  }

  void read_all(const Hyperslab& slab, const Values& values) const {
    // The library does not know of the attribute _Unsigned.
    const bool needs_stored_bytes = std::holds_alternative<StoredValue*>(values) || array_.type.is_integer();
    if (needs_stored_bytes && array_.type.kind != NumberType::Kind::foreign) {
      const Index count = product(counts_of(slab));
      const Bytes stored(count * array_.type.bytes);
      read_as(*Handle(H5Dget_type(*data_set_)), slab, stored.data.get());
      convert(array_.type, stored.data.get(), {.count = count, .from_step = 1, .to_step = 1}, values);
      return;
    }
    read_as(std::holds_alternative<float*>(values) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE, slab,
            std::visit([](auto* first) -> void* { return first; }, values));
  }

  void read_as(hid_t type, const Hyperslab& slab, void* to) const {
    // Memory has the same rank as the selection, since otherwise HDF5 maps chunks to it one value at a time.
    if (H5Dread(*data_set_, type, *hdf5::space_of_shape(counts_of(slab)), *hdf5::space_selecting(*data_set_, slab),
                H5P_DEFAULT, to) < 0) {
      fail_to_read();
    }
  }

  [[noreturn]] void fail_to_read() const {
    const std::string cause = hdf5::last_error();
    const Handle properties(H5Dget_create_plist(*data_set_));
    for (const hdf5::FilterUse& filter : hdf5::filters_of(*properties)) {
      require(H5Zfilter_avail(filter.id) > 0,
              "{} is compressed with the filter {} ({}), which this HDF5 library lacks. Set HDF5_PLUGIN_PATH to a "
              "folder with that plugin, such as that of Python's hdf5plugin or Debian's hdf5-filter-plugin.",
              array_.title(), filter.id, filter.name);
    }
    fail<InputError>("Cannot read {}, which may be damaged: {}.", array_.title(), cause);
  }

  Array array_;
  Handle data_set_;
  Indices chunk_;
  bool is_unwritten_;
  bool has_gaps_;
  mutable std::map<Indices, bool> written_;  // guarded by the library's lock
  ArrayReader& reader_;
};

/// Returns the filter pipeline, or nothing if `decode_chunk` cannot decode all of it.
std::optional<Pipeline> pipeline_of(const Array& array, hid_t properties) {
  unsigned options = 0;
  // A writer may replace a growing array's last chunks between the calls that measure and fetch them.
  if (array.chunk.empty() || array.completeness == Completeness::growing ||
      array.type.kind == NumberType::Kind::foreign || H5Pget_chunk_opts(properties, &options) < 0 || options != 0) {
    return std::nullopt;
  }
  Pipeline pipeline{.value_bytes = static_cast<std::size_t>(array.type.bytes),
                    .chunk_bytes = static_cast<std::size_t>(product(array.chunk) * array.type.bytes)};
  int compressors = 0;
  for (const hdf5::FilterUse& use : hdf5::filters_of(properties)) {
    const auto filter = static_cast<Filter>(use.id);
    const bool compresses = filter == Filter::gzip || filter == Filter::lzf;
    const bool shuffles_values = filter == Filter::shuffle && use.first_setting == array.type.bytes;
    if (compresses ? ++compressors > 1 : !shuffles_values && filter != Filter::fletcher32) return std::nullopt;
    pipeline.filters.push_back(filter);
  }
  return pipeline;
}

}  // namespace

std::unique_ptr<OpenArray> open_hdf5(const Array& array, ArrayReader& reader) {
  const hdf5::Reading reading(array.file);
  register_lzf();
  const Handle file = hdf5::open_file(array.file);  // stays open as long as the data set does
  const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
  // The library's own cache, for filters that only it knows. Its default of 1 MiB would inflate most chunks many times.
  if (!array.chunk.empty()) H5Pset_chunk_cache(*access, 1009, reader.cache().capacity() / 16, 0);
  Handle data_set =
      array.chunk.empty() ? open_with_storage(*file, array.path) : Handle(H5Dopen2(*file, array.path.c_str(), *access));
  if (!data_set.valid()) fail<InputError>("Cannot open {} any more: {}.", array.title(), hdf5::last_error());

  const Handle properties(H5Dget_create_plist(*data_set));
  if (auto assembled = open_virtual(array, *data_set, *properties, reader)) return assembled;
  // Behind an external link, it can change while the listed file does not.
  Array now = array;
  describe_storage(*data_set, *properties, now);
  if (now.type.is_integer() && array.type.is_integer()) now.type.kind = array.type.kind;
  require(now.defect.empty(), "Cannot read {}: {}.", array.title(), now.defect);
  require(std::ranges::equal(now.shape, array.shape, std::greater_equal()),
          "{} changed from {} to {} while it was in use.", array.title(), format_shape(array.shape),
          format_shape(now.shape));
  if (auto pipeline = pipeline_of(now, *properties))
    return std::make_unique<DecodedArray>(now, std::move(data_set), *pipeline, reader);
  return std::make_unique<LibraryArray>(now, std::move(data_set), *properties, reader);
}

}  // namespace whorl::io::detail
