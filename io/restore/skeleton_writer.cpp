#include <fcntl.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/restore/netcdf_image.h>
#include <whorl/io/restore/pieces.h>
#include <whorl/io/restore/plain_skeleton.h>
#include <whorl/io/restore/skeleton_writer.h>
#include <whorl/io/storage/filters.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace whorl::io::detail {
namespace {

using hdf5::checked;
using hdf5::Handle;

constexpr Index values_in_a_piece = Index{1} << 22;

/// Returns values of the given shape in column-major order.
std::vector<std::byte> transposed(const std::vector<std::byte>& values, const Indices& shape, Index width) {
  Indices strides = strides_of({shape.rbegin(), shape.rend()});
  std::ranges::reverse(strides);
  std::vector<std::byte> result(values.size());
  for_each_run(whole(shape), strides_of(shape), whole(shape), strides, [&](const Run& run) {
    for (Index i = 0; i < run.count; ++i)
      std::memcpy(&result[(run.to + i * run.to_step) * width], &values[(run.from + i * run.from_step) * width], width);
  });
  return result;
}

class PlainWriter final : public SkeletonWriter {
 public:
  PlainWriter(AtomicFile& file, PlainSkeleton skeleton) : file_(file), skeleton_(std::move(skeleton)) {}

  StoredValue prepare(const SourceField& /*field*/, const StoredType& /*type*/) override { return 0; }

  void write(const SourceField& field, const StoredType& type, const FieldValues& values) override {
    Indices shape = field.shape;
    const bool is_fortran = skeleton_.is_fortran_order;
    if (is_fortran) std::ranges::reverse(shape);
    for_each_chunk_aligned_piece(shape, {}, values_in_a_piece, [&](Hyperslab piece) {
      if (is_fortran) std::ranges::reverse(piece);
      std::vector<std::byte> bytes = values.read(piece);
      if (is_fortran) bytes = transposed(bytes, counts_of(piece), type.bytes);
      for (auto value = bytes.begin(); skeleton_.is_big_endian && value != bytes.end(); value += type.bytes)
        std::reverse(value, value + type.bytes);
      append(bytes);
    });
  }

  void close() override {
    require(next_filler_ == skeleton_.fillers.size(), "Cannot restore {}: the archive's record of it is damaged.",
            file_.target().string());
  }

 private:
  /// Writes values, and the fillers that lie before, among and right after them.
  void append(std::span<const std::byte> values) {
    std::vector<std::byte> bytes;
    const auto take_values = [&](Index count) {
      bytes.insert(bytes.end(), values.begin(), values.begin() + count);
      values = values.subspan(count);
      position_ += count;
    };
    for (; next_filler_ < skeleton_.fillers.size(); ++next_filler_) {
      const auto& [position, filler] = skeleton_.fillers[next_filler_];
      if (position < position_ || position > position_ + std::ssize(values)) break;
      take_values(position - position_);
      std::ranges::copy(std::as_bytes(std::span(filler)), std::back_inserter(bytes));
    }
    for (const std::span<const std::byte> part : {std::span<const std::byte>(bytes), values}) {
      file_.write_at(end_, part);
      end_ += part.size();
    }
    position_ += std::ssize(values);
  }

  AtomicFile& file_;
  PlainSkeleton skeleton_;
  std::size_t next_filler_ = 0;
  Index position_ = 0;  // among the array's bytes
  std::size_t end_ = 0;
};

/// Returns the type of a data set's values in `FieldValues`.
Handle memory_type_of(hid_t data_set, const StoredType& stored) {
  Handle type(H5Tcopy(*Handle(H5Dget_type(data_set))));
  if (H5Tget_class(*type) == H5T_ENUM) return Handle(H5Tget_native_type(*type, H5T_DIR_ASCEND));
  // A Zarr store's float16 is restored as float32.
  if (!stored.is_integer() && (stored.bytes > 2 || H5Tget_size(*type) > 2))
    return hdf5_type_of({.kind = NumberType::Kind::floating, .bytes = stored.bytes});
  H5Tset_order(*type, H5T_ORDER_LE);
  return type;
}

/// Writes one chunk with a mark that its filters were skipped, which every reader honours.
void write_unfiltered(hid_t data_set, hid_t memory_type, const Indices& chunk, const Hyperslab& piece,
                      const std::vector<std::byte>& values) {
  const Handle type(H5Dget_type(data_set));
  const std::size_t width = H5Tget_size(memory_type);
  const std::size_t count = product(chunk);
  std::vector<std::byte> padded(count * std::max(width, H5Tget_size(*type)));
  const Indices counts = counts_of(piece);
  copy_part(values, counts, whole(counts), padded, chunk, whole(counts), static_cast<Index>(width));
  checked(H5Tconvert(memory_type, *type, count, padded.data(), nullptr, H5P_DEFAULT));
  const Indices firsts = firsts_of(piece);
  const std::vector<hsize_t> corner(firsts.begin(), firsts.end());
  checked(H5Dwrite_chunk(data_set, H5P_DEFAULT, ~0U, corner.data(), count * H5Tget_size(*type), padded.data()));
}

class Hdf5Writer final : public SkeletonWriter {
 public:
  Hdf5Writer(AtomicFile& file, std::size_t skeleton_bytes) : file_(file), room_(static_cast<double>(skeleton_bytes)) {
    guarded([&] {
      register_lzf();
      root_ = Handle(checked(H5Fopen(file.temporary_path().c_str(), H5F_ACC_RDWR, *hdf5::unlocked_access())));
    });
  }

  StoredValue prepare(const SourceField& field, const StoredType& type) override {
    StoredValue unwritten = 0;
    guarded([&] {
      const Handle data_set(checked(H5Dopen2(*root_, field.path.c_str(), H5P_DEFAULT)));
      const Handle properties(H5Dget_create_plist(*data_set));
      const Handle memory_type = memory_type_of(*data_set, type);
      // Values must not be written through a link into some other file.
      const bool is_own = hdf5::file_holding(*data_set) == file_.temporary_path() &&
                          H5Pget_layout(*properties) != H5D_VIRTUAL && H5Pget_external_count(*properties) <= 0;
      require(is_own && hdf5::shape_of(*Handle(H5Dget_space(*data_set))) == field.shape &&
                  std::cmp_equal(H5Tget_size(*memory_type), type.bytes),
              "Cannot restore {}: the archive's record of {} is damaged.", file_.target().string(), field.path);
      H5Pget_fill_value(*properties, *memory_type, &unwritten);

      // Chunks at the edges are stored whole, filters may add a little, and each chunk has an entry in an index.
      Indices chunk = hdf5::chunk_of(*properties);
      if (chunk.empty()) chunk = field.shape;
      double chunks = 1;
      for (std::size_t axis = 0; axis < chunk.size(); ++axis)
        chunks *= static_cast<double>(divide_up(field.shape[axis], chunk[axis]));
      const auto chunk_bytes = static_cast<double>(product(chunk) * H5Tget_size(*Handle(H5Dget_type(*data_set))));
      room_ += chunks * (1.01 * chunk_bytes + 256) + 8192;
    });
    return unwritten;
  }

  void write(const SourceField& field, const StoredType& type, const FieldValues& values) override {
    if (!std::exchange(has_room_, true)) reserve_room();
    guarded([&] {
      // Pieces are whole chunks, and without a cache a failure to write one shows at once.
      const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
      H5Pset_chunk_cache(*access, 0, 0, 1);
      Handle data_set(checked(H5Dopen2(*root_, field.path.c_str(), *access)));
      const Handle properties(H5Dget_create_plist(*data_set));
      const Handle memory_type = memory_type_of(*data_set, type);
      const Indices chunk = hdf5::chunk_of(*properties);
      // The machine that encoded may have had a filter that this one lacks, or can only read.
      const bool can_filter =
          std::ranges::all_of(hdf5::filters_of(*properties), hdf5::is_lossless_and_available, &hdf5::FilterUse::id);
      const bool skips_gaps = values.has_gaps && !chunk.empty();
      StoredValue unwritten = 0;
      H5Pget_fill_value(*properties, *memory_type, &unwritten);
      const auto is_gap = [&](const std::vector<std::byte>& bytes) {
        return std::memcmp(bytes.data(), &unwritten, type.bytes) == 0 &&
               std::equal(bytes.begin() + type.bytes, bytes.end(), bytes.begin());
      };
      const Index most_values = skips_gaps || !can_filter ? 1 : values_in_a_piece;
      for_each_chunk_aligned_piece(field.shape, chunk, most_values, [&](const auto& piece) {
        const std::vector<std::byte> bytes = values.read(piece);
        if (skips_gaps && is_gap(bytes)) return;
        if (!can_filter) {
          write_unfiltered(*data_set, *memory_type, chunk, piece, bytes);
          return;
        }
        checked(H5Dwrite(*data_set, *memory_type, *hdf5::space_of_shape(counts_of(piece)),
                         *hdf5::space_selecting(*data_set, piece), H5P_DEFAULT, bytes.data()));
      });
      checked(data_set.close() ? 0 : -1);
    });
  }

  void close() override {
    hsize_t bytes = 0;
    guarded([&] {
      checked(H5Fflush(*root_, H5F_SCOPE_LOCAL));
      checked(H5Fget_filesize(*root_, &bytes));
      checked(root_.close() ? 0 : -1);
    });
    if (std::filesystem::file_size(file_.temporary_path()) > bytes)
      std::filesystem::resize_file(file_.temporary_path(), bytes);
  }

 private:
  void guarded(const std::function<void()>& work) const {
    const auto lock = hdf5::lock();
    try {
      work();
    } catch (const hdf5::Failure& cause) {
      fail("Cannot write {}: {}.", file_.target().string(), cause.what());
    }
  }

  /// Meets a full disk or a limit on file sizes before HDF5 does, which crashes at exit after a failed write.
  void reserve_room() const {
    const int descriptor = ::open(file_.temporary_path().c_str(), O_RDWR | O_CLOEXEC);
    const int code = descriptor < 0 ? errno : posix_fallocate(descriptor, 0, static_cast<off_t>(room_));
    if (descriptor >= 0) ::close(descriptor);
    // The other two say only that this file system cannot reserve room.
    if (code != 0 && code != EOPNOTSUPP && code != EINVAL)
      fail("Cannot write {}: {}.", file_.target().string(), std::generic_category().message(code));
  }

  AtomicFile& file_;
  Handle root_;
  double room_;
  bool has_room_ = false;
};

}  // namespace

std::unique_ptr<SkeletonWriter> SkeletonWriter::open(AtomicFile& file, const std::string& skeleton) {
  if (std::optional<PlainSkeleton> plain = PlainSkeleton::from_bytes(skeleton))
    return std::make_unique<PlainWriter>(file, std::move(*plain));
  file.write_at(0, std::as_bytes(std::span(skeleton)));
  return std::make_unique<Hdf5Writer>(file, skeleton.size());
}

}  // namespace whorl::io::detail
