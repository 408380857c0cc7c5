#include <whorl/codec/archive/channel_coder.h>
#include <whorl/codec/entropy/exact_product.h>
#include <whorl/codec/predict/history.h>

#include <bit>
#include <numeric>

namespace whorl::codec {
namespace {

int width_of(Index size) { return std::bit_width(static_cast<std::uint64_t>(size)); }

/// An adaptive Elias gamma code for integers of any size: the number of bits in unary, and then the bits.
class WideNumbers {
 public:
  template <class Coder>
  Index code(Coder& coder, Index number) {
    int width = 0;
    while (width < widest && coder.code(width < width_of(std::abs(number)), longer_[width])) ++width;
    if (width == 0) return 0;
    const auto size = static_cast<Index>(coder.code_bits(std::abs(number), width - 1)) + (Index{1} << (width - 1));
    return coder.code_bits(number < 0 ? 1 : 0, 1) != 0 ? -size : size;
  }

 private:
  static constexpr int widest = 44;
  std::array<AdaptiveBitModel, widest> longer_;
};

/// An adaptive code for the difference of two 64-bit words: whether it is 0, the number of its bits, and then the bits.
class WordDifferences {
 public:
  template <class Coder>
  std::uint64_t code(Coder& coder, std::uint64_t word, std::uint64_t before) {
    if (coder.code(word == before, is_same_)) return before;
    const bool is_negative = static_cast<std::int64_t>(word - before) < 0;
    const std::uint64_t size = is_negative ? before - word : word - before;
    const auto highest_bit = static_cast<unsigned>(63 - std::countl_zero(size));
    unsigned node = 1;
    for (unsigned place = 6; place-- > 0;)
      node = 2 * node + (coder.code((highest_bit >> place & 1U) != 0, widths_[node]) ? 1 : 0);
    const int width = static_cast<int>(node) - 64;
    const std::uint64_t coded = coder.code_bits(size, width) + (std::uint64_t{1} << width);
    return coder.code_bits(is_negative ? 1 : 0, 1) != 0 ? before - coded : before + coded;
  }

 private:
  AdaptiveBitModel is_same_;
  std::array<AdaptiveBitModel, 64> widths_;  // a binary tree
};

/// An adaptive Golomb-Rice code for residuals whose magnitude can be estimated. The quotient is coded in unary and the
/// next bit with an adaptive model. The remaining bits are nearly random, and are stored as they are.
class ResidualCoder {
 public:
  /// `usual` is the mean magnitude of the neighbours' residuals, in 64ths of a step.
  template <class Coder>
  Index code(Coder& coder, Index steps, Index usual) {
    const int octave = width_of(usual + 4) - 3;
    const int shift = std::max(octave - 4, 0);
    Context& context = contexts_[2 * std::min(octave, 6) + ((usual + 4) >> (octave + 1) & 1)];
    const Index size = std::abs(steps);

    Index high = 0;
    while (high < counted && coder.code(high < size >> shift, context.larger[high])) ++high;
    if (high == counted)
      high +=
          std::min<Index>(std::abs(beyond_.code(coder, (size >> shift) - counted)), QuantizedChannel::largest_steps);
    Index result = high;
    if (shift > 0) {
      result =
          2 * high + (coder.code((size >> (shift - 1) & 1) != 0, context.next_bit[std::min<Index>(high, 2)]) ? 1 : 0);
      result = (result << (shift - 1)) + static_cast<Index>(coder.code_bits(size, shift - 1));
    }
    result = std::min<Index>(result, QuantizedChannel::largest_steps);
    return result != 0 && coder.code_bits(steps < 0 ? 1 : 0, 1) != 0 ? -result : result;
  }

 private:
  static constexpr Index counted = 14;

  struct Context {
    std::array<AdaptiveBitModel, counted> larger;
    std::array<AdaptiveBitModel, 3> next_bit;
  };

  std::array<Context, 14> contexts_;
  WideNumbers beyond_;
};

/// The nearest cells in other rows and channels whose steps are known. `z` and `y` are 0 where no plane or row comes
/// before.
class Neighbours {
 public:
  Neighbours(const PaddedGrid& grid, Index channel, Index z, Index y) : channel_(channel), taps_(grid.taps(channel)) {
    constexpr std::size_t most = 20;
    std::erase_if(taps_, [&](const PaddedGrid::Tap& tap) {
      return tap.channels_back == 0 && (tap.step[0] < 0 ? z == 0 : tap.step[1] == 0 || y == 0);
    });
    if (taps_.size() > most) taps_.erase(taps_.begin() + most, taps_.end());
    starts_.assign(taps_.size(), {});
    weights_.assign(taps_.size(), 1);
    std::fill_n(weights_.begin(), std::min<std::size_t>(taps_.size(), 4), 2);
  }

  /// Writes the weighted sum of the neighbours' magnitudes for each cell of a row, and returns the sum of the weights.
  Index add_up(History& sizes, Index z, Index y, std::span<double> sums) {
    for (std::size_t i = 0; i < taps_.size(); ++i)
      starts_[i] = sizes.row(channel_ - taps_[i].channels_back, z, y) + taps_[i].distance;
    weigh_rows(starts_, weights_, sums);
    return static_cast<Index>(std::reduce(weights_.begin(), weights_.end()));
  }

 private:
  Index channel_;
  std::vector<PaddedGrid::Tap> taps_;
  std::vector<const double*> starts_;
  std::vector<double> weights_;
};

template <class Coder>
class Channels {
 public:
  Channels(Coder& coder, const Shape& shape, int version)
      : coder_(coder), shape_(shape), version_(version), sizes_(shape.space()) {}

  void code(std::vector<QuantizedChannel>& channels) {
    for (Index c = 0; c < shape_.c; ++c) {
      QuantizedChannel& channel = channels[c];
      if (version_ > 1) channel.origin = origins_.code(coder_, channel.origin, 0);
      channel.centre = centres_.code(coder_, channel.centre);
      for (Weights& weights : channel.weights) code_weights(weights);
      code_cells(channel, c);
    }
  }

 private:
  void code_weights(Weights& weights) {
    weights.values.resize(std::clamp<Index>(counts_.code(coder_, std::ssize(weights.values)), 0, Weights::most));
    if (weights.values.empty()) return;
    weights.fraction_bits =
        std::min(static_cast<Index>(coder_.code_bits(weights.fraction_bits, 4)), Weights::most_fraction_bits);
    for (Index& weight : weights.values)
      weight = std::clamp(weights_.code(coder_, weight), -Weights::largest, Weights::largest);
  }

  /// Codes the number of zeros in which all of a channel's unquantised values end.
  unsigned code_trailing_zeros(const QuantizedChannel& channel) {
    const io::StoredValue all =
        std::reduce(channel.exact.begin(), channel.exact.end(), io::StoredValue{1} << 63U, std::bit_or());
    return static_cast<unsigned>(coder_.code_bits(std::countr_zero(all), 6));
  }

  /// Codes an unquantised value as its difference from the previous one, which is 0 throughout a masked region.
  void code_exact(QuantizedChannel& channel, std::size_t index, unsigned zeros) {
    if (index == channel.exact.size()) channel.exact.push_back(0);
    io::StoredValue& value = channel.exact[index];
    const io::StoredValue before = index > 0 ? channel.exact[index - 1] : 0;
    value = version_ > 1 ? exact_.code(coder_, value >> zeros, before >> zeros) << zeros
                         : static_cast<std::uint32_t>(
                               before + exact_floats_.code(coder_, static_cast<std::int32_t>(value - before)));
  }

  void code_cells(QuantizedChannel& channel, Index c) {
    std::array neighbours{Neighbours(sizes_.grid(), c, 0, 0), Neighbours(sizes_.grid(), c, 0, 1),
                          Neighbours(sizes_.grid(), c, 1, 1)};
    std::vector<double> sums(shape_.w);
    const bool keeps_any = coder_.code(!channel.exact.empty(), keeps_any_);
    const unsigned zeros = keeps_any && version_ > 1 ? code_trailing_zeros(channel) : 0;
    channel.steps.resize(shape_.cells());
    const auto is_kept = [&](Index cell) { return cell >= 0 && channel.steps[cell] == QuantizedChannel::kept ? 1 : 0; };
    std::size_t kept = 0;
    sizes_.start_channel(c);
    for (Index line = 0, cell = 0; line < shape_.d * shape_.h; ++line) {
      const Index z = line / shape_.h;
      const Index y = line % shape_.h;
      sizes_.start_row(c, z, y);
      const Index count = neighbours[z > 0 ? 2 : std::min<Index>(y, 1)].add_up(sizes_, z, y, sums);
      double* const row = sizes_.row(c, z, y);
      Index last = count > 0 ? static_cast<Index>(sums[0]) / count : 0;
      Index lately = 64 * last;
      for (Index x = 0; x < shape_.w; ++x, ++cell) {
        std::int32_t& steps = channel.steps[cell];
        if (keeps_any && coder_.code(is_kept(cell) == 1, keeps_[2 * is_kept(cell - 1) + is_kept(cell - shape_.w)])) {
          steps = QuantizedChannel::kept;
          code_exact(channel, kept++, zeros);
        } else {
          steps = static_cast<std::int32_t>(
              steps_.code(coder_, steps, (64 * (static_cast<Index>(sums[x]) + last) + 3 * lately) / (count + 4)));
          last = std::abs(steps);
          lately += (64 * last - lately) / 3;
        }
        row[x] = static_cast<double>(last);
      }
      sizes_.end_row(c, z, y);
    }
  }

  Coder& coder_;
  Shape shape_;
  int version_;
  History sizes_;
  ResidualCoder steps_;
  WideNumbers centres_;
  WideNumbers counts_;
  WideNumbers weights_;
  WordDifferences origins_;
  WordDifferences exact_;
  WideNumbers exact_floats_;  // in version 1
  AdaptiveBitModel keeps_any_;
  std::array<AdaptiveBitModel, 4> keeps_;
};

}  // namespace

void write_channels(RangeEncoder& coder, const Shape& shape, std::vector<QuantizedChannel> channels, int version) {
  Channels(coder, shape, version).code(channels);
}

std::vector<QuantizedChannel> read_channels(RangeDecoder& coder, const Shape& shape, int version) {
  std::vector<QuantizedChannel> channels(shape.c);
  Channels(coder, shape, version).code(channels);
  return channels;
}

}  // namespace whorl::codec
