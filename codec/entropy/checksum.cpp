#include <libdeflate.h>
#include <whorl/codec/entropy/checksum.h>

namespace whorl::codec {
namespace {

constexpr int checksum_bytes = 4;

std::uint32_t checksum_of(std::string_view bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

}  // namespace

std::string to_little_endian(std::uint64_t number, int count) {
  std::string bytes;
  for (; count-- > 0; number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = bytes.size(); i-- > 0;) number = number << 8U | static_cast<unsigned char>(bytes[i]);
  return number;
}

std::string append_crc32(std::string bytes) {
  return std::move(bytes += to_little_endian(checksum_of(bytes), checksum_bytes));
}

std::optional<std::string_view> verify_crc32(std::string_view bytes) {
  if (bytes.size() <= checksum_bytes) return std::nullopt;
  const std::string_view contents = bytes.substr(0, bytes.size() - checksum_bytes);
  return checksum_of(contents) == from_little_endian(bytes.substr(contents.size())) ? std::optional(contents)
                                                                                    : std::nullopt;
}

}  // namespace whorl::codec
