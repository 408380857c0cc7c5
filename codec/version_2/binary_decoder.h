// The decoder of the binary arithmetic code in archives of versions 1 and 2.
#pragma once

#include <cstdint>
#include <string_view>

namespace whorl::codec::version_2 {

/// Estimates the probability of a 1 from the bits so far: at first by counting, and later by a moving average.
class AdaptiveBitModel {
 public:
  /// Returns the probability of a 1, in 65536ths.
  std::uint32_t of_one() const { return chance_ >> 16U | 1U; }

  void learn(bool bit) {
    const std::uint64_t rate = 131072 / (2 * seen_ + 3);
    chance_ = bit ? chance_ + static_cast<std::uint32_t>(~chance_ * rate >> 16U)
                  : chance_ - static_cast<std::uint32_t>(chance_ * rate >> 16U);
    if (seen_ < memory) ++seen_;
  }

 private:
  static constexpr std::uint32_t memory = 511;

  std::uint32_t chance_ = 1U << 31U;
  std::uint32_t seen_ = 0;
};

/// Any bytes decode to something, so the caller must verify a checksum first.
class BinaryDecoder {
 public:
  explicit BinaryDecoder(std::string_view bytes) : bytes_(bytes) {
    for (int i = 0; i < 4; ++i) read_byte();
  }

  bool read(AdaptiveBitModel& bit_model) {
    const bool bit = narrow(bit_model.of_one());
    bit_model.learn(bit);
    return bit;
  }

  /// Reads bits that each have the probability 1/2.
  std::uint64_t read_bits(int count) {
    std::uint64_t result = 0;
    while (count-- > 0) result = result << 1U | (narrow(1U << 15U) ? 1 : 0);
    return result;
  }

 private:
  bool narrow(std::uint32_t chance) {
    const auto middle = static_cast<std::uint32_t>(low_ + (std::uint64_t{high_ - low_} * chance >> 16U));
    const bool bit = point_ <= middle;
    (bit ? high_ : low_) = bit ? middle : middle + 1;
    while ((low_ ^ high_) >> 24U == 0) {
      read_byte();
      low_ <<= 8U;
      high_ = high_ << 8U | 0xffU;
    }
    return bit;
  }

  void read_byte() {
    point_ = point_ << 8U | (next_ < bytes_.size() ? static_cast<std::uint8_t>(bytes_[next_++]) : 0U);
  }

  std::string_view bytes_;
  std::size_t next_ = 0;
  std::uint32_t point_ = 0;
  std::uint32_t low_ = 0;
  std::uint32_t high_ = ~0U;
};

}  // namespace whorl::codec::version_2
