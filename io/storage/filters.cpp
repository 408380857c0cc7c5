#include <libdeflate.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/storage/filters.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

extern "C" {
#include <lzf.h>
}

namespace whorl::io::detail {
namespace {

constexpr std::size_t checksum_bytes = 4;

Bytes inflate(const Bytes& stored, std::size_t most) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (decompressor == nullptr) throw std::bad_alloc();
  Bytes plain(most);
  const libdeflate_result result = libdeflate_zlib_decompress(decompressor.get(), stored.data.get(), stored.size,
                                                              plain.data.get(), most, &plain.size);
  require(result == LIBDEFLATE_SUCCESS, "its gzip stream is corrupt");
  return plain;
}

Bytes expand_lzf(const Bytes& stored, std::size_t most) {
  Bytes plain(most);
  plain.size = stored.size == 0 ? 0 : lzf_decompress(stored.data.get(), stored.size, plain.data.get(), most);
  require(plain.size > 0, "its LZF stream is corrupt");
  return plain;
}

/// With a constant `Width`, the compiler makes vectors of it.
template <std::size_t Width>
void interleave(const std::byte* __restrict planes, std::size_t count, std::size_t width,
                std::byte* __restrict values) {
  if constexpr (Width > 0) width = Width;
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < width; ++byte) values[i * width + byte] = planes[byte * count + i];
  }
}

Bytes unshuffle(const Bytes& stored, std::size_t width) {
  Bytes plain(stored.size);
  const std::size_t count = stored.size / width;
  auto* interleave_these = interleave<0>;
  if (width == 2) interleave_these = interleave<2>;
  if (width == 4) interleave_these = interleave<4>;
  if (width == 8) interleave_these = interleave<8>;
  interleave_these(stored.data.get(), count, width, plain.data.get());
  std::ranges::copy(stored.span().subspan(count * width), plain.data.get() + count * width);
  return plain;
}

/// Returns HDF5's Fletcher-32, a ones' complement sum of big-endian 16-bit words. HDF5 has no public call for this.
std::uint32_t fletcher32(std::span<const std::byte> bytes) {
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  const auto reduced = [](std::uint64_t value) { return value == 0 ? 0 : (value - 1) % 0xffffU + 1; };
  const auto word = [&](std::size_t i) {
    return std::to_integer<std::uint32_t>(bytes[i]) << 8U | std::to_integer<std::uint32_t>(bytes[i + 1]);
  };
  // Whole strips are summed in lanes, of which the compiler makes vectors. A lane's sums fit in 32 bits.
  constexpr std::size_t lanes = 16;
  constexpr std::size_t rows = 128;
  std::size_t i = 0;
  while (bytes.size() - i >= 2 * lanes * rows) {
    std::array<std::uint32_t, lanes> sums{};
    std::array<std::uint32_t, lanes> sums_of_sums{};
    for (std::size_t row = 0; row < rows; ++row, i += 2 * lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        sums[lane] += word(i + 2 * lane);
        sums_of_sums[lane] += sums[lane];
      }
    }
    sum_of_sums += lanes * rows * sum;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      sum += sums[lane];
      sum_of_sums += lanes * sums_of_sums[lane] - lane * sums[lane];
    }
    std::tie(sum, sum_of_sums) = std::pair(reduced(sum), reduced(sum_of_sums));
  }
  for (; i < bytes.size(); i += 2) {
    sum += i + 1 < bytes.size() ? word(i) : std::to_integer<std::uint32_t>(bytes[i]) << 8U;
    sum_of_sums += sum;
  }
  return static_cast<std::uint32_t>(reduced(sum_of_sums) << 16U | reduced(sum));
}

Bytes without_checksum(Bytes stored) {
  require(stored.size >= checksum_bytes, "it is shorter than its checksum");
  stored.size -= checksum_bytes;
  std::uint32_t expected = 0;
  std::memcpy(&expected, stored.data.get() + stored.size, checksum_bytes);
  const std::uint32_t actual = fletcher32(stored.span());
  const std::uint32_t as_before_1_6_3 = (actual & 0xff00ff00U) >> 8U | (actual & 0x00ff00ffU) << 8U;
  require(expected == actual || expected == as_before_1_6_3, "its checksum is wrong");
  return stored;
}

/// Returns the new size, or 0 for failure, as HDF5 asks.
std::size_t lzf_filter(unsigned flags, std::size_t count, const unsigned* settings, std::size_t bytes,
                       std::size_t* capacity, void** buffer) {
  const bool expands = (flags & H5Z_FLAG_REVERSE) != 0;
  // h5py's third setting is the size of a chunk, to which an earlier filter may have added.
  std::size_t room = expands && count > 2 && settings[2] > 0 ? settings[2] + checksum_bytes : bytes;
  for (; room > 0 && room <= limits::chunk_bytes + checksum_bytes; room *= 2) {
    void* result = H5allocate_memory(room, false);
    if (result == nullptr) return 0;
    const std::size_t size = (expands ? lzf_decompress : lzf_compress)(*buffer, bytes, result, room);
    const bool needs_more_room = size == 0 && expands && errno == E2BIG;
    if (size > 0) {
      std::swap(*buffer, result);
      *capacity = room;
    }
    H5free_memory(result);
    if (!needs_more_room) return size;
  }
  return 0;
}

}  // namespace

Bytes decode_chunk(const Pipeline& pipeline, std::uint32_t skipped, Bytes stored) {
  const std::size_t most = pipeline.chunk_bytes + checksum_bytes;
  for (std::size_t i = pipeline.filters.size(); i-- > 0;) {
    if ((skipped >> i & 1U) != 0) continue;
    switch (pipeline.filters[i]) {
      case Filter::gzip: stored = inflate(stored, most); break;
      case Filter::shuffle: stored = unshuffle(stored, pipeline.value_bytes); break;
      case Filter::fletcher32: stored = without_checksum(std::move(stored)); break;
      case Filter::lzf: stored = expand_lzf(stored, most); break;
    }
  }
  require(stored.size == pipeline.chunk_bytes, "it has {} bytes instead of {}", stored.size, pipeline.chunk_bytes);
  return stored;
}

void register_lzf() {
  static const H5Z_class2_t lzf{.version = H5Z_CLASS_T_VERS,
                                .id = static_cast<H5Z_filter_t>(Filter::lzf),
                                .encoder_present = 1,
                                .decoder_present = 1,
                                .name = "lzf",
                                .filter = lzf_filter};
  [[maybe_unused]] static const herr_t registered = H5Zregister(&lzf);
}

}  // namespace whorl::io::detail
