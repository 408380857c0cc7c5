// The probabilities of a small alphabet, which adapt to the symbols that are coded.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace whorl::codec {

inline constexpr int probability_bits = 20;

/// Counts symbols, and now and then turns the counts into a table of cumulative probabilities.
template <int Size>
class SymbolTable {
 public:
  /// What one symbol adds to its count.
  static constexpr std::uint32_t one = 1U << 12U;

  /// Starts with equal probabilities.
  SymbolTable() {
    counts_.fill(2 * one / Size);
    rebuild();
  }

  explicit SymbolTable(const std::array<std::uint32_t, Size>& counts) : counts_(counts) { rebuild(); }

  /// A symbol's probability is its width over 2^probability_bits.
  std::uint32_t start(int symbol) const { return starts_[symbol]; }
  std::uint32_t width(int symbol) const { return starts_[symbol + 1] - starts_[symbol]; }

  void count(int symbol) {
    counts_[symbol] += one;
    if (--until_rebuild_ == 0) rebuild();
  }

 private:
  void rebuild() {
    std::uint64_t total = 0;
    for (const std::uint32_t count : counts_) total += count;
    const std::uint64_t factor = (std::uint64_t{(1U << probability_bits) - Size} << 32U) / total;
    for (int symbol = 0; symbol < Size; ++symbol)
      starts_[symbol + 1] = starts_[symbol] + 1 + static_cast<std::uint32_t>(counts_[symbol] * factor >> 32U);
    until_rebuild_ = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(total / one / 8, 1, 128));
    // Old symbols are forgotten, but only once enough of them were not 0.
    if (total - counts_[0] > std::uint64_t{2048} * one || total > std::uint64_t{1} << 29U) {
      for (std::uint32_t& count : counts_) count -= count / 4;
    }
  }

  std::array<std::uint32_t, Size + 1> starts_{};
  std::uint32_t until_rebuild_ = 0;
  std::array<std::uint32_t, Size> counts_{};
};

}  // namespace whorl::codec
