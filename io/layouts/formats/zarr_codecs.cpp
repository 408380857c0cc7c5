#include <isa-l/crc.h>
#include <libdeflate.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/zarr_codecs.h>

#ifdef WHORL_HAS_BLOSC
#include <blosc.h>
#endif
#ifdef WHORL_HAS_ZSTD
#include <zstd.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>

namespace whorl::io::detail {
namespace {

template <auto Decompress>
Bytes decode_deflate(Bytes stored, std::size_t most_bytes) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  Bytes plain(most_bytes);
  require(Decompress(decompressor.get(), stored.data.get(), stored.size, plain.data.get(), most_bytes, &plain.size) ==
              LIBDEFLATE_SUCCESS,
          "it cannot be inflated");
  return plain;
}

Bytes check_crc32c(Bytes stored, std::size_t /*most_bytes*/) {
  std::uint32_t stated = 0;
  require(stored.size >= sizeof(stated), "it is too short for its checksum");
  stored.size -= sizeof(stated);
  std::memcpy(&stated, stored.data.get() + stored.size, sizeof(stated));
  std::uint32_t crc = ~0U;
  constexpr std::size_t at_once = 1U << 30U;
  for (std::size_t done = 0; done < stored.size; done += at_once)
    crc = crc32_iscsi(stored.as<unsigned char>() + done, static_cast<int>(std::min(at_once, stored.size - done)), crc);
  require(~crc == stated, "its checksum is wrong");
  return stored;
}

#ifdef WHORL_HAS_BLOSC
Bytes decode_blosc(Bytes stored, std::size_t most_bytes) {
  std::size_t bytes = 0;
  require(blosc_cbuffer_validate(stored.data.get(), stored.size, &bytes) == 0 && bytes <= most_bytes,
          "its Blosc header does not fit it");
  Bytes plain(bytes);
  require(std::cmp_equal(blosc_decompress_ctx(stored.data.get(), plain.data.get(), bytes, 1), bytes),
          "Blosc cannot decompress it");
  return plain;
}
#else
constexpr std::nullptr_t decode_blosc = nullptr;
#endif

#ifdef WHORL_HAS_ZSTD
Bytes decode_zstd(Bytes stored, std::size_t most_bytes) {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  Bytes plain(most_bytes);
  plain.size = ZSTD_decompressDCtx(context.get(), plain.data.get(), most_bytes, stored.data.get(), stored.size);
  require(ZSTD_isError(plain.size) == 0, "zstd cannot decompress it: {}", ZSTD_getErrorName(plain.size));
  return plain;
}
#else
constexpr std::nullptr_t decode_zstd = nullptr;
#endif

constexpr std::array zarr_codecs{
    ZarrCodec{"blosc", decode_blosc, "libblosc-dev on Debian and Ubuntu, or blosc with conda"},
    ZarrCodec{"zstd", decode_zstd, "libzstd-dev on Debian and Ubuntu, or zstd with conda"},
    ZarrCodec{"gzip", decode_deflate<libdeflate_gzip_decompress>},
    ZarrCodec{"zlib", decode_deflate<libdeflate_zlib_decompress>}, ZarrCodec{"crc32c", check_crc32c}};

}  // namespace

const ZarrCodec& zarr_codec(std::string_view name) {
  const auto* const found = std::ranges::find(zarr_codecs, name, &ZarrCodec::name);
  require(found != zarr_codecs.end(), "it uses the codec {}, which Whorl lacks. Write it with Blosc, zstd or gzip",
          name);
  require(found->decode != nullptr, "this Whorl was built without {}. Install {}, and build Whorl again", name,
          found->package);
  return *found;
}

}  // namespace whorl::io::detail
