// Codes for signed integers.
#pragma once

#include <whorl/codec/entropy/range_coder.h>
#include <whorl/core/shape.h>

#include <bit>
#include <cmath>
#include <vector>

namespace whorl::codec {

/// An adaptive Elias gamma code, for numbers of which little is known: the number of bits, and then the bits.
class NumberCoder {
 public:
  template <class Coder>
  std::uint64_t code_unsigned(Coder& coder, std::uint64_t number) {
    const int wanted = static_cast<int>(std::bit_width(number));
    int width = coder.code(std::min(wanted, short_widths), widths_);
    if (width == short_widths) width = std::min(width + coder.code(wanted - width, long_widths_), 64);
    if (width == 0) return 0;
    const std::uint64_t top = std::uint64_t{1} << (width - 1);
    return top | coder.code_bits(number - top, width - 1);
  }

  template <class Coder>
  Index code(Coder& coder, Index number) {
    const auto bits = static_cast<std::uint64_t>(number);
    const std::uint64_t size = code_unsigned(coder, number < 0 ? -bits : bits);
    return static_cast<Index>(size != 0 && coder.code_bit(number < 0) ? -size : size);
  }

 private:
  static constexpr int short_widths = 9;

  SymbolTable<short_widths + 1> widths_;
  SymbolTable<65 - short_widths> long_widths_;
};

/// Codes integers whose expected magnitude is known. That magnitude selects a table, which starts as a geometric
/// distribution and adapts. The low bits of a large integer are nearly random, and are coded as they are.
class IntegerCoder {
 public:
  /// No integer may have a larger magnitude.
  static constexpr Index largest = Index{1} << 60;

  IntegerCoder();

  template <class Coder>
  Index code(Coder& coder, Index integer, float expected) {
    return code_with_size(coder, integer, expected).first;
  }

  /// Returns the integer and its magnitude. A decoder knows that before the sign, and so can start on the next integer.
  template <class Coder>
  std::pair<Index, Index> code_with_size(Coder& coder, Index integer, float expected) {
    const int level = level_of(expected);
    if (level < shifted_level) {
      const Index size = code_size(coder, std::abs(integer), tables_[level]);
      return {size - 2 * size * static_cast<Index>(coder.code_bit(integer < 0, size != 0)), size};
    }
    const int shift = 2 + (level - shifted_level) / levels_in_octave;
    const Index folded = 2 * std::abs(integer) - (integer > 0 ? 1 : 0);
    const auto high = static_cast<std::uint64_t>(code_size(coder, folded >> shift, table_at(level)));
    const std::uint64_t low = coder.code_bits(folded & ((Index{1} << shift) - 1), shift);
    const auto coded = static_cast<Index>(std::min<std::uint64_t>(high << shift | low, 2 * largest));
    const Index size = (coded + 1) / 2;
    return {coded % 2 == 1 ? size : -size, size};
  }

 private:
  static constexpr int symbols = 20;  // the last one is an escape
  static constexpr int octave_bits = 1;
  static constexpr int levels_in_octave = 1 << octave_bits;
  static constexpr int lowest_octave = -9;
  static constexpr int shifted_level = (2 - lowest_octave) * levels_in_octave;  // from an expected magnitude of 4
  using Table = SymbolTable<symbols>;

  /// A float's leading bits are a logarithm. Any float has a level, since a damaged code may give any.
  static int level_of(float expected) {
    const int level =
        (std::bit_cast<std::int32_t>(expected) >> (23 - octave_bits)) - (127 + lowest_octave) * levels_in_octave;
    return std::clamp(level, 0, (58 - lowest_octave) * levels_in_octave);
  }

  Table& table_at(int level) { return tables_[shifted_level + level % levels_in_octave]; }

  template <class Coder>
  Index code_size(Coder& coder, Index size, Table& table) {
    const int symbol = coder.code(static_cast<int>(std::min<Index>(size, symbols - 1)), table);
    if (symbol < symbols - 1) return symbol;
    return symbol +
           static_cast<Index>(std::min<std::uint64_t>(beyond_.code_unsigned(coder, size - symbol), 2 * largest));
  }

  std::vector<Table> tables_;
  NumberCoder beyond_;
};

}  // namespace whorl::codec
