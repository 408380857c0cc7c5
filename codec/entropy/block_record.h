// The bytes of a block in an archive of any version: a hash of its decoded values, its code, and a CRC-32 of both.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whorl::codec {

struct BlockRecord {
  std::uint64_t hash = 0;
  std::string_view code;

  /// Throws an InputError that names `source` if the bytes do not match their CRC.
  static BlockRecord read(std::string_view bytes, const std::string& source);
  std::string to_bytes() const;

  /// Throws an Error unless the decoder has arrived at the values that the encoder checked.
  void require_hash(std::uint64_t of_decoded, const std::string& source) const;
};

}  // namespace whorl::codec
