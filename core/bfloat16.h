// The bfloat16 storage type, for host and device code.
#pragma once

#include <bit>
#include <cstdint>

namespace whorl {

/// The upper 16 bits of a float32: the same range, with 8 significant bits.
struct Bfloat16 {
  Bfloat16() = default;

  /// Rounds to nearest, with ties to even.
  constexpr explicit Bfloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (wide & 0x7fffffffU) > 0x7f800000U;
    bits = is_nan ? 0x7fffU : (wide + 0x7fffU + (wide >> 16U & 1U)) >> 16U;
  }

  // NOLINTNEXTLINE(google-explicit-constructor): widening loses nothing
  constexpr operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

  std::uint16_t bits;
};

}  // namespace whorl
