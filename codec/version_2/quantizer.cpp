#include <whorl/codec/version_2/history.h>
#include <whorl/codec/version_2/lattice.h>
#include <whorl/codec/version_2/weighted_rows.h>

#include <cmath>

namespace whorl::codec::version_2 {
namespace {

/// A channel's weights, split into those whose values are known before a row starts and those in the row itself.
class Predictor {
 public:
  Predictor(const PaddedGrid& grid, Index channel, bool first_slice, const Weights& weights)
      : fraction_bits_(weights.fraction_bits) {
    const std::vector<PaddedGrid::Tap> taps = grid.taps(channel, first_slice);
    for (std::size_t i = 0; i < std::min(taps.size(), weights.values.size()); ++i) {
      const PaddedGrid::Tap& tap = taps[i];
      const auto weight = static_cast<double>(weights.values[i]);
      if (tap.channels_back == 0 && tap.step[0] == 0 && tap.step[1] == 0) {
        in_row_.emplace_back(tap.distance, weight);
      } else if (weight != 0) {
        earlier_.push_back(tap);
        earlier_weights_.push_back(weight);
      }
    }
    sums_.resize(grid.size[2]);
    starts_.resize(earlier_.size());
  }

  void start_row(History& history, Index channel, Index z, Index y) {
    for (std::size_t i = 0; i < earlier_.size(); ++i)
      starts_[i] = history.row(channel - earlier_[i].channels_back, z, y) + earlier_[i].distance;
    weigh_rows(starts_, earlier_weights_, sums_);
  }

  Index at(const double* row, Index x) const {
    double sum = sums_[x];
    for (const auto& [distance, weight] : in_row_) sum += weight * row[x + distance];
    const Index half = Index{1} << fraction_bits_ >> 1;
    return std::clamp((static_cast<Index>(sum) + half) >> fraction_bits_, -History::largest, History::largest);
  }

 private:
  Index fraction_bits_;
  std::vector<std::pair<Index, double>> in_row_;
  std::vector<PaddedGrid::Tap> earlier_;
  std::vector<double> earlier_weights_;
  std::vector<const double*> starts_;
  std::vector<double> sums_;
};

double remembered(Index units) { return static_cast<double>(std::clamp(units, -History::largest, History::largest)); }

void restore_channel(const Quantizer& quantizer, Index channel, const QuantizedChannel& coded, History& history,
                     std::vector<io::StoredValue>& restored) {
  const Shape& shape = quantizer.shape;
  const Lattice lattice(quantizer.types[channel], quantizer.bounds[channel], coded.origin);
  const PaddedGrid& grid = history.grid();
  std::array predictors{Predictor(grid, channel, false, coded.weights[0]),
                        Predictor(grid, channel, true, coded.weights[1])};
  std::size_t next_exact = 0;
  history.start_channel(channel);
  for (Index line = 0, cell = 0; line < shape.d * shape.h; ++line) {
    const Index z = line / shape.h;
    const Index y = line % shape.h;
    history.start_row(channel, z, y);
    Predictor& predictor = predictors[grid.is_in_first_slice(z, y) ? 1 : 0];
    predictor.start_row(history, channel, z, y);
    double* const row = history.row(channel, z, y);
    for (Index x = 0; x < shape.w; ++x, ++cell) {
      const Index place = cell * shape.c + channel;
      const Index expected = predictor.at(row, x);
      if (coded.steps[cell] == QuantizedChannel::kept) {
        restored[place] = coded.exact[next_exact++];
        row[x] = remembered(expected - expected / 8);  // fades, so that a large hole cannot make it grow
        continue;
      }
      const Index base = quantizer.base.empty() ? 0 : lattice.units_of_physical(quantizer.base[place]);
      const Index distance = expected + Lattice::units_in_a_step * coded.steps[cell];
      restored[place] = lattice.value_of(base + coded.centre + distance);
      row[x] = remembered(distance);
    }
    history.end_row(channel, z, y);
  }
}

}  // namespace

std::vector<io::StoredValue> Quantizer::restore(const std::vector<QuantizedChannel>& channels) const {
  std::vector<io::StoredValue> restored(shape.size());
  History history(shape.space());
  for (Index c = 0; c < shape.c; ++c) restore_channel(*this, c, channels[c], history, restored);
  return restored;
}

}  // namespace whorl::codec::version_2
