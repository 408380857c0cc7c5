// A range coder for the symbols of adaptive tables. The encoder and the decoder have the same calls, so a format is
// written once: `value = coder.code(value, ...)` writes the value when encoding, and reads it when decoding.
#pragma once

#include <whorl/codec/entropy/symbol_table.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace whorl::codec {

class RangeEncoder {
 public:
  static constexpr bool is_encoder = true;

  template <int Size>
  int code(int symbol, SymbolTable<Size>& table) {
    const std::uint64_t unit = range_ >> probability_bits;
    narrow(unit * table.start(symbol), unit * table.width(symbol));
    table.count(symbol);
    return symbol;
  }

  /// Codes the lowest `count` bits, up to 64, each with probability 1/2.
  std::uint64_t code_bits(std::uint64_t bits, int count) {
    std::uint64_t high = 0;
    for (; count > 16; count -= 16) high = high << 16U | code_bits(bits >> (count - 16), 16);
    const std::uint64_t unit = range_ >> count;
    const std::uint64_t low = bits & ((1U << count) - 1);
    narrow(unit * low, unit);
    return high << count | low;
  }

  /// Codes one bit without a branch. A bit that is not `needed` takes no room, and must be false.
  bool code_bit(bool bit, bool needed = true) {
    const std::uint64_t half = range_ >> static_cast<unsigned>(needed);
    narrow(half * static_cast<std::uint64_t>(bit), half);
    return bit;
  }

  /// Returns the code. It may stop short, since the decoder reads zeros past the end.
  std::string finish() {
    int spare_bits = 56;
    while (range_ >> spare_bits == 0) spare_bits -= 8;
    advance(-low_ & ((std::uint64_t{1} << spare_bits) - 1));
    write_word();
    bytes_.erase(bytes_.find_last_not_of('\0') + 1);
    return std::move(bytes_);
  }

 private:
  void advance(std::uint64_t distance) {
    low_ += distance;
    if (low_ < distance) [[unlikely]]
      carry();
  }

  [[gnu::noinline]] void carry() {
    for (auto byte = bytes_.rbegin(); (*byte = static_cast<char>(*byte + 1)) == 0;) ++byte;
  }

  void narrow(std::uint64_t start, std::uint64_t width) {
    advance(start);
    range_ = width;
    if (range_ >> 32U == 0) [[unlikely]]
      write_word();
  }

  [[gnu::noinline]] void write_word() {
    for (int shift = 56; shift >= 32; shift -= 8) bytes_ += static_cast<char>(low_ >> shift);
    low_ <<= 32U;
    range_ <<= 32U;
  }

  std::string bytes_;
  std::uint64_t low_ = 0;
  std::uint64_t range_ = ~std::uint64_t{0};
};

/// Any bytes decode to something, so the caller must verify a checksum.
class RangeDecoder {
 public:
  static constexpr bool is_encoder = false;

  explicit RangeDecoder(std::string_view bytes) : bytes_(bytes) {
    read_word();
    read_word();
  }

  template <int Size>
  int code(int /*symbol*/, SymbolTable<Size>& table) {
    const std::uint64_t unit = range_ >> probability_bits;
    int symbol = 0;
    // The usual symbols are found without a branch, which the processor would often mispredict.
    constexpr int usual = std::min(Size - 1, 6);
    for (int next = 1; next <= usual; ++next) symbol += offset_ >= unit * table.start(next) ? 1 : 0;
    if (symbol == usual) {
      while (symbol < Size - 1 && offset_ >= unit * table.start(symbol + 1)) ++symbol;
    }
    narrow(unit * table.start(symbol), unit * table.width(symbol));
    table.count(symbol);
    return symbol;
  }

  std::uint64_t code_bits(std::uint64_t /*bits*/, int count) {
    std::uint64_t high = 0;
    for (; count > 16; count -= 16) high = high << 16U | code_bits(0, 16);
    const std::uint64_t unit = range_ >> count;
    const std::uint64_t low = offset_ / unit & ((1U << count) - 1);
    narrow(unit * low, unit);
    return high << count | low;
  }

  bool code_bit(bool /*bit*/, bool needed = true) {
    const std::uint64_t half = range_ >> static_cast<unsigned>(needed);
    const bool bit = offset_ >= half;
    narrow(half * static_cast<std::uint64_t>(bit), half);
    return bit;
  }

 private:
  void narrow(std::uint64_t start, std::uint64_t width) {
    offset_ -= start;
    range_ = width;
    if (range_ >> 32U != 0) return;
    read_word();
    range_ <<= 32U;
  }

  void read_word() {
    for (int i = 0; i < 4; ++i)
      offset_ = offset_ << 8U | (next_ < bytes_.size() ? static_cast<std::uint8_t>(bytes_[next_++]) : 0U);
  }

  std::string_view bytes_;
  std::size_t next_ = 0;
  std::uint64_t offset_ = 0;  // of the code, from the start of the range
  std::uint64_t range_ = ~std::uint64_t{0};
};

}  // namespace whorl::codec
