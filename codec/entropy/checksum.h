// Byte order and CRC-32 checksums for the records of an archive. The CRC is libdeflate's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whorl::codec {

/// Convert between a number and its lowest `count` bytes.
std::string to_little_endian(std::uint64_t number, int count);
std::uint64_t from_little_endian(std::string_view bytes);

/// Returns the bytes followed by their CRC-32.
std::string append_crc32(std::string bytes);
/// Returns the bytes without their final CRC-32, or nothing if the CRC does not match.
std::optional<std::string_view> verify_crc32(std::string_view bytes);

}  // namespace whorl::codec
