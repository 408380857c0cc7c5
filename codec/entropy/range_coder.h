// A binary arithmetic coder, in integers. The encoder and the decoder have the same calls, so a format is written once:
// `value = coder.code(value, ...)` writes the value when encoding, and reads it when decoding.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whorl::codec {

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

/// The interval arithmetic that the encoder and the decoder share.
template <class Self>
class RangeCoder {
 public:
  bool code(bool bit, AdaptiveBitModel& bit_model) {
    bit = narrow(bit, bit_model.of_one());
    bit_model.learn(bit);
    return bit;
  }

  /// Codes the lowest `count` bits, each with probability 1/2.
  std::uint64_t code_bits(std::uint64_t bits, int count) {
    std::uint64_t result = 0;
    while (count-- > 0) result = result << 1U | (narrow((bits >> count & 1U) != 0, 1U << 15U) ? 1 : 0);
    return result;
  }

 protected:
  std::uint32_t low() const { return low_; }

 private:
  friend Self;
  RangeCoder() = default;

  bool narrow(bool bit, std::uint32_t chance) {
    auto& self = static_cast<Self&>(*this);
    const auto middle = static_cast<std::uint32_t>(low_ + (std::uint64_t{high_ - low_} * chance >> 16U));
    bit = self.decide(bit, middle);
    (bit ? high_ : low_) = bit ? middle : middle + 1;
    while ((low_ ^ high_) >> 24U == 0) {
      self.pass(static_cast<std::uint8_t>(low_ >> 24U));
      low_ <<= 8U;
      high_ = high_ << 8U | 0xffU;
    }
    return bit;
  }

  std::uint32_t low_ = 0;
  std::uint32_t high_ = ~0U;
};

class RangeEncoder : public RangeCoder<RangeEncoder> {
 public:
  /// Returns the code. One final byte is enough to land in the interval, since the decoder reads zeros past the end.
  std::string finish() { return std::move(bytes_ += static_cast<char>((low() >> 24U) + 1)); }

 private:
  friend RangeCoder;
  static bool decide(bool bit, std::uint32_t /*middle*/) { return bit; }
  void pass(std::uint8_t byte) { bytes_ += static_cast<char>(byte); }

  std::string bytes_;
};

/// Any bytes decode to something, so the caller must verify a checksum first.
class RangeDecoder : public RangeCoder<RangeDecoder> {
 public:
  explicit RangeDecoder(std::string_view bytes) : bytes_(bytes) {
    for (int i = 0; i < 4; ++i) pass(0);
  }

 private:
  friend RangeCoder;
  bool decide(bool /*bit*/, std::uint32_t middle) const { return point_ <= middle; }
  void pass(std::uint8_t /*byte*/) {
    point_ = point_ << 8U | (next_ < bytes_.size() ? static_cast<std::uint8_t>(bytes_[next_++]) : 0U);
  }

  std::string_view bytes_;
  std::size_t next_ = 0;
  std::uint32_t point_ = 0;
};

}  // namespace whorl::codec
