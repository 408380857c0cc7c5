// IEEE's 16-bit floating-point type, as files store it.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace whorl::io::detail {

struct Half {
  /// Returns the finite value that is nearest to a number, which must not be NaN.
  static Half nearest_to(double number) {
    const double magnitude = std::min(std::abs(number), 65504.0);
    const int exponent = std::ilogb(std::max(magnitude, 0x1p-14));
    // The leading 1 of a normal number adds itself to the exponent.
    const auto bits = (exponent + 14) * 1024 + static_cast<int>(std::lround(std::ldexp(magnitude, 10 - exponent)));
    return {static_cast<std::uint16_t>(std::signbit(number) ? bits + 0x8000 : bits)};
  }

  explicit operator double() const {
    // With its exponent in a float's place, it is only too small by a constant factor. That holds for subnormals too.
    const std::uint32_t magnitude = (bits & 0x7fffU) << 13U;
    const float value = (bits & 0x7c00U) == 0x7c00U ? std::bit_cast<float>(magnitude | 0x7f800000U)
                                                    : std::bit_cast<float>(magnitude) * 0x1p112F;
    return (bits & 0x8000U) != 0 ? -value : value;
  }

  std::uint16_t bits;
};

}  // namespace whorl::io::detail
