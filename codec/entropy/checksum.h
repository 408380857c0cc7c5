#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whorl::codec {

/// Little-endian.
std::string bytes_of(std::uint64_t number, int count);
std::uint64_t number_in(std::string_view bytes);

/// The bytes, followed by their CRC-32.
std::string sealed(std::string bytes);
/// Nothing if they do not fit it.
std::optional<std::string_view> unsealed(std::string_view bytes);

}  // namespace whorl::codec
