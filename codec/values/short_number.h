// A quantisation step as a code stores it.
#pragma once

#include <whorl/core/shape.h>

#include <algorithm>
#include <bit>

namespace whorl::codec {

/// A positive number, or 0, as the exponent and the first 8 fraction bits of a double.
struct ShortNumber {
  static constexpr int bits = 19;
  static constexpr Index octave = 256;

  /// Rounds down.
  static ShortNumber below(double number) {
    return {static_cast<Index>(std::bit_cast<std::uint64_t>(number) >> (63 - bits))};
  }
  double value() const { return std::bit_cast<double>(std::clamp<Index>(code, 0, 2040 * octave) << (63 - bits)); }

  /// Encodes this number, or returns the decoded one.
  template <class Coder>
  ShortNumber code_with(Coder& coder) const {
    return {static_cast<Index>(coder.code_bits(code, bits))};
  }

  Index code = 0;
};

}  // namespace whorl::codec
