// An array of plain bytes, in one run or in records: in HDF5, classic NetCDF, a .npy file or a raw one. It is read with
// no library and no lock.
#include <whorl/io/storage/array_reader.h>
#include <whorl/io/support/input_file.h>

#include <algorithm>
#include <bit>

namespace whorl::io::detail {
namespace {

constexpr Index page = 4096;  ///< A shorter gap costs less to read than to skip.
constexpr Index longest_read = Index{1} << 18;

/// Reads an array's bytes by their positions in the array.
class ArrayBytes {
 public:
  explicit ArrayBytes(const Array& array)
      : records_(array.records), file_(records_.empty() || records_[0].file.empty() ? array.file : records_[0].file) {
    if (records_.empty()) records_ = {{.first_byte = array.first_byte, .bytes = std::numeric_limits<Index>::max()}};
  }

  void read(Index position, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
      const Records& part = *std::prev(std::ranges::upper_bound(records_, position, {}, &Records::start));
      const auto [record, within] = std::div(position - part.start, part.bytes);
      const std::span piece = bytes.first(std::min(std::ssize(bytes), part.bytes - within));
      const Index offset = part.first_byte + record * part.stride + within;
      part.file == records_[0].file ? file_.read(offset, piece) : InputFile(part.file).read(offset, piece);
      position += std::ssize(piece);
      bytes = bytes.subspan(piece.size());
    }
  }

 private:
  std::vector<Records> records_;
  InputFile file_;
};

/// Gathers runs that lie close together into one read.
class Sieve {
 public:
  Sieve(const ArrayBytes& file, const Array& array, const Values& values)
      : file_(file), array_(array), values_(values) {}

  void add(Run run) {
    const Index width = array_.type.bytes;
    if (run.from_step == 1 && run.to_step == 1 && run.count * width >= page && is_type_of(values_, array_.type)) {
      std::visit(
          [&](auto* to) { file_.read(byte_of(run.from), std::as_writable_bytes(std::span(to + run.to, run.count))); },
          values_);
      return;
    }
    Index at_once = run.count;
    if (run.from_step * width > page) {
      at_once = 1;
    } else if (run.count * run.from_step * width > longest_read) {
      at_once = longest_read / (run.from_step * width);
    }
    for (Index left = run.count; left > 0; left -= run.count) {
      run.count = std::min(left, at_once);
      const Index end = run.from + (run.count - 1) * run.from_step + 1;
      if (!runs_.empty() && ((run.from - end_) * width > page || (end - runs_.front().from) * width > longest_read))
        flush();
      runs_.push_back(run);
      end_ = end;
      run.from += run.count * run.from_step;
      run.to += run.count * run.to_step;
    }
  }

  void flush() {
    if (runs_.empty()) return;
    const Index first = runs_.front().from;
    const std::size_t bytes = (end_ - first) * array_.type.bytes;
    if (buffer_.size < bytes) buffer_ = Bytes(std::bit_ceil(bytes));
    file_.read(byte_of(first), buffer_.span().first(bytes));
    for (Run& run : runs_) {
      run.from -= first;
      convert(array_.type, buffer_.data.get(), run, values_);
    }
    runs_.clear();
  }

 private:
  Index byte_of(Index position) const { return position * array_.type.bytes; }

  const ArrayBytes& file_;
  const Array& array_;
  const Values& values_;
  std::vector<Run> runs_;
  Index end_ = 0;
  Bytes buffer_;
};

Indices stored_strides(const Array& array) {
  if (array.storage == Storage::c_order) return strides_of(array.shape);
  const Indices reversed = strides_of({array.shape.rbegin(), array.shape.rend()});
  return {reversed.rbegin(), reversed.rend()};
}

class PlainArray final : public OpenArray {
 public:
  PlainArray(const Array& array, ChunkCache& cache)
      : array_(array),
        file_(array),
        strides_(stored_strides(array)),
        bytes_(product(array.shape) * array.type.bytes),
        cache_(cache) {}

  void read(const Hyperslab& slab, const Values& values) const override {
    const auto for_each = [&](const std::function<void(const Run&)>& visit) {
      const Indices counts = counts_of(slab);
      for_each_run(slab, strides_, whole(counts), strides_of(counts), visit);
    };
    if (is_sparse(slab) && bytes_ <= cache_.capacity() / 4) {
      const ChunkCache::Chunk all = cache_.get(array_.title(), {}, bytes_, [&] {
        const auto bytes = std::make_shared<Bytes>(bytes_);
        file_.read(0, bytes->span());
        return bytes;
      });
      for_each([&](const Run& run) { convert(array_.type, all->data.get(), run, values); });
      return;
    }
    Sieve sieve(file_, array_, values);
    for_each([&](const Run& run) { sieve.add(run); });
    sieve.flush();
  }

 private:
  /// Whether its values lie singly, as one time's do where time is the fastest axis.
  bool is_sparse(const Hyperslab& slab) const {
    for (std::size_t axis = 0; axis < slab.size(); ++axis) {
      if (slab[axis].count > 1 && slab[axis].step * strides_[axis] < 8) return false;
    }
    return product(counts_of(slab)) > 1;
  }

  Array array_;
  ArrayBytes file_;
  Indices strides_;
  Index bytes_;
  ChunkCache& cache_;
};

}  // namespace

std::unique_ptr<OpenArray> open_plain(const Array& array, ArrayReader& reader) {
  return std::make_unique<PlainArray>(array, reader.cache());
}

}  // namespace whorl::io::detail
