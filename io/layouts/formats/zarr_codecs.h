// The Zarr codecs that turn bytes into bytes: compressors and checksums.
#pragma once

#include <whorl/io/support/bytes.h>

#include <string_view>

namespace whorl::io::detail {

struct ZarrCodec {
  std::string_view name;
  /// Returns at most `most_bytes`, or throws an InputError that gives only the cause. Null if this build lacks the
  /// library.
  Bytes (*decode)(Bytes stored, std::size_t most_bytes);
  std::string_view package;  ///< What to install for it.
};

/// Throws an InputError that gives only the cause unless this build can decode the codec.
const ZarrCodec& zarr_codec(std::string_view name);

}  // namespace whorl::io::detail
