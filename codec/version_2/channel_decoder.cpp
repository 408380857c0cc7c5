#include <whorl/codec/version_2/channel_decoder.h>
#include <whorl/codec/version_2/history.h>
#include <whorl/codec/version_2/weighted_rows.h>

#include <bit>
#include <numeric>

namespace whorl::codec::version_2 {
namespace {

int width_of(Index size) { return std::bit_width(static_cast<std::uint64_t>(size)); }

/// An adaptive Elias gamma code for integers of any size: the number of bits in unary, and then the bits.
class WideNumbers {
 public:
  Index read(BinaryDecoder& decoder) {
    int width = 0;
    while (width < widest && decoder.read(longer_[width])) ++width;
    if (width == 0) return 0;
    const auto size = static_cast<Index>(decoder.read_bits(width - 1)) + (Index{1} << (width - 1));
    return decoder.read_bits(1) != 0 ? -size : size;
  }

 private:
  static constexpr int widest = 44;
  std::array<AdaptiveBitModel, widest> longer_;
};

/// An adaptive code for the difference of two 64-bit words: whether it is 0, the number of its bits, and then the bits.
class WordDifferences {
 public:
  std::uint64_t read(BinaryDecoder& decoder, std::uint64_t before) {
    if (decoder.read(is_same_)) return before;
    unsigned node = 1;
    while (node < 64) node = 2 * node + (decoder.read(widths_[node]) ? 1 : 0);
    const int width = static_cast<int>(node) - 64;
    const std::uint64_t size = decoder.read_bits(width) + (std::uint64_t{1} << width);
    return decoder.read_bits(1) != 0 ? before - size : before + size;
  }

 private:
  AdaptiveBitModel is_same_;
  std::array<AdaptiveBitModel, 64> widths_;  // a binary tree
};

/// An adaptive Golomb-Rice code for residuals whose magnitude can be estimated. The quotient is coded in unary and the
/// next bit with an adaptive model. The remaining bits are nearly random, and are stored as they are.
class ResidualDecoder {
 public:
  /// `usual` is the mean magnitude of the neighbours' residuals, in 64ths of a step.
  Index read(BinaryDecoder& decoder, Index usual) {
    const int octave = width_of(usual + 4) - 3;
    const int shift = std::max(octave - 4, 0);
    Context& context = contexts_[2 * std::min(octave, 6) + ((usual + 4) >> (octave + 1) & 1)];

    Index high = 0;
    while (high < counted && decoder.read(context.larger[high])) ++high;
    if (high == counted) high += std::min<Index>(std::abs(beyond_.read(decoder)), QuantizedChannel::largest_steps);
    Index result = high;
    if (shift > 0) {
      result = 2 * high + (decoder.read(context.next_bit[std::min<Index>(high, 2)]) ? 1 : 0);
      result = (result << (shift - 1)) + static_cast<Index>(decoder.read_bits(shift - 1));
    }
    result = std::min<Index>(result, QuantizedChannel::largest_steps);
    return result != 0 && decoder.read_bits(1) != 0 ? -result : result;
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

class Channels {
 public:
  Channels(BinaryDecoder& decoder, const Shape& shape, int version)
      : decoder_(decoder), shape_(shape), version_(version), sizes_(shape.space()) {}

  std::vector<QuantizedChannel> read() {
    std::vector<QuantizedChannel> channels(shape_.c);
    for (Index c = 0; c < shape_.c; ++c) {
      QuantizedChannel& channel = channels[c];
      if (version_ > 1) channel.origin = origins_.read(decoder_, 0);
      channel.centre = centres_.read(decoder_);
      for (Weights& weights : channel.weights) read_weights(weights);
      read_cells(channel, c);
    }
    return channels;
  }

 private:
  void read_weights(Weights& weights) {
    weights.values.resize(std::clamp<Index>(counts_.read(decoder_), 0, Weights::most));
    if (weights.values.empty()) return;
    weights.fraction_bits = std::min(static_cast<Index>(decoder_.read_bits(4)), Weights::most_fraction_bits);
    for (Index& weight : weights.values)
      weight = std::clamp(weights_.read(decoder_), -Weights::largest, Weights::largest);
  }

  /// An unquantised value is stored as its difference from the previous one, without the `zeros` in which all end.
  void read_exact(QuantizedChannel& channel, unsigned zeros) {
    const io::StoredValue before = channel.exact.empty() ? 0 : channel.exact.back();
    channel.exact.push_back(version_ > 1 ? exact_.read(decoder_, before >> zeros) << zeros
                                         : static_cast<std::uint32_t>(before + exact_floats_.read(decoder_)));
  }

  void read_cells(QuantizedChannel& channel, Index c) {
    std::array neighbours{Neighbours(sizes_.grid(), c, 0, 0), Neighbours(sizes_.grid(), c, 0, 1),
                          Neighbours(sizes_.grid(), c, 1, 1)};
    std::vector<double> sums(shape_.w);
    const bool keeps_any = decoder_.read(keeps_any_);
    const unsigned zeros = keeps_any && version_ > 1 ? static_cast<unsigned>(decoder_.read_bits(6)) : 0;
    channel.steps.resize(shape_.cells());
    const auto is_kept = [&](Index cell) { return cell >= 0 && channel.steps[cell] == QuantizedChannel::kept ? 1 : 0; };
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
        if (keeps_any && decoder_.read(keeps_[2 * is_kept(cell - 1) + is_kept(cell - shape_.w)])) {
          steps = QuantizedChannel::kept;
          read_exact(channel, zeros);
        } else {
          steps = static_cast<std::int32_t>(
              steps_.read(decoder_, (64 * (static_cast<Index>(sums[x]) + last) + 3 * lately) / (count + 4)));
          last = std::abs(steps);
          lately += (64 * last - lately) / 3;
        }
        row[x] = static_cast<double>(last);
      }
      sizes_.end_row(c, z, y);
    }
  }

  BinaryDecoder& decoder_;
  Shape shape_;
  int version_;
  History sizes_;
  ResidualDecoder steps_;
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

std::vector<QuantizedChannel> read_channels(BinaryDecoder& decoder, const Shape& shape, int version) {
  return Channels(decoder, shape, version).read();
}

}  // namespace whorl::codec::version_2
