#include <whorl/codec/entropy/exact_product.h>
#include <whorl/codec/predict/history.h>
#include <whorl/codec/predict/weights_fit.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <map>

namespace whorl::codec {
namespace {

constexpr Index units_in_a_step = 16;

/// Rounds to the nearest integer, whatever the processor's rounding mode. NaN becomes 0.
Index whole(double number) {
  constexpr double largest = 0x1p40;
  if (std::isnan(number)) return 0;
  return static_cast<Index>(std::clamp(number, -largest, largest) + (number < 0 ? -0.5 : 0.5));
}

/// A channel's whole numbers as physical values.
struct Scale {
  explicit Scale(double bound) : bound(bound), unit(std::min(bound, 0x1p120) / (units_in_a_step / 2.0)) {}

  Index units_of(double value) const { return bound > FLT_MIN ? whole(value / unit) : 0; }

  /// Never returns a subnormal number, since some processors are set to flush them to zero.
  float value_of(Index units) const {
    const double value = static_cast<double>(units) * unit;
    return std::abs(value) < FLT_MIN ? 0 : static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
  }

  /// Whether `restored` is within the bound, measured both in float32 and in float64.
  bool allows(double value, float restored) const {
    const auto rounded = static_cast<float>(value);
    const double spacing = std::bit_cast<float>((std::bit_cast<std::uint32_t>(rounded) & 0x7f800000U)) * 0x1p-23;
    return spacing <= bound && std::abs(rounded) < FLT_MAX && std::abs(value - restored) < bound &&
           std::abs(rounded - restored) <= bound;
  }

  double bound;
  double unit;
};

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

/// One channel, as the encoder and the decoder both walk it.
class Walk {
 public:
  Walk(const Quantizer& quantizer, Index channel)
      : quantizer_(quantizer), channel_(channel), scale_(quantizer.bounds[channel]) {}

  const Scale& scale() const { return scale_; }
  Index place_of(Index cell) const { return cell * quantizer_.shape.c + channel_; }
  Index base_of(Index cell) const {
    return quantizer_.base.empty() ? 0 : scale_.units_of(quantizer_.base[place_of(cell)]);
  }

  /// Sets each cell's history to `value_of(cell, row, x)`.
  template <class StartRow, class ValueOf>
  void fill(History& history, const StartRow& start_row, const ValueOf& value_of) const {
    const Shape& shape = quantizer_.shape;
    history.start_channel(channel_);
    for (Index z = 0, cell = 0; z < shape.d; ++z) {
      for (Index y = 0; y < shape.h; ++y) {
        history.start_row(channel_, z, y);
        start_row(z, y);
        double* const row = history.row(channel_, z, y);
        for (Index x = 0; x < shape.w; ++x) row[x] = value_of(cell++, row, x);
        history.end_row(channel_, z, y);
      }
    }
  }

  /// `settle(cell, predicted)` sees to it that the cell's steps, or its exact value, are in `coded`.
  template <class Settle>
  void restore(History& history, const QuantizedChannel& coded, std::vector<float>& restored,
               const Settle& settle) const {
    const PaddedGrid& grid = history.grid();
    std::array predictors{Predictor(grid, channel_, false, coded.weights[0]),
                          Predictor(grid, channel_, true, coded.weights[1])};
    Predictor* predictor = nullptr;
    std::size_t next_exact = 0;
    const auto start_row = [&](Index z, Index y) {
      predictor = &predictors[grid.is_in_first_slice(z, y) ? 1 : 0];
      predictor->start_row(history, channel_, z, y);
    };
    fill(history, start_row, [&](Index cell, const double* row, Index x) {
      const Index base = base_of(cell) + coded.centre;
      const Index expected = predictor->at(row, x);
      settle(cell, base + expected);
      float& value = restored[place_of(cell)];
      if (coded.steps[cell] != QuantizedChannel::kept) {
        const Index distance = expected + units_in_a_step * coded.steps[cell];
        value = scale_.value_of(base + distance);
        return remembered(distance);
      }
      value = std::bit_cast<float>(coded.exact[next_exact++]);
      return remembered(expected - expected / 8);  // fades, so that a large hole cannot make it grow
    });
  }

 private:
  const Quantizer& quantizer_;
  Index channel_;
  Scale scale_;
};

/// Returns a value that fills whole regions, such as 0 in a solid or -9999 for no data, or NaN if there is none.
/// Storing that value unquantised costs less than predicting across the regions' edges.
double filler_of(const Walk& walk, std::span<const double> values, Index cells) {
  std::map<double, Index> repeats;
  for (Index cell = 4; cell < cells; cell += 5) {
    const double value = values[walk.place_of(cell)];
    if (value == values[walk.place_of(cell - 1)] && value == values[walk.place_of(cell - 2)] &&
        value == values[walk.place_of(cell - 4)])
      ++repeats[value];
  }
  const auto commonest = std::ranges::max_element(repeats, {}, [](const auto& entry) { return entry.second; });
  return commonest != repeats.end() && commonest->second > cells / 1000 ? commonest->first : NAN;
}

Index median_distance(const Walk& walk, std::span<const double> values, Index cells, double filler) {
  std::vector<Index> some;
  for (Index cell = 0; cell < cells; cell += cells / 512 | 1) {
    const double value = values[walk.place_of(cell)];
    if (std::isfinite(value) && value != filler) some.push_back(walk.scale().units_of(value) - walk.base_of(cell));
  }
  std::ranges::sort(some);
  return some.empty() ? 0 : some[some.size() / 2];
}

}  // namespace

std::vector<QuantizedChannel> Quantizer::quantize(std::span<const double> values, std::vector<float>& restored) const {
  restored.resize(shape.size());
  History history(shape.space());
  std::vector<QuantizedChannel> channels(shape.c);
  for (Index c = 0; c < shape.c; ++c) {
    const Walk walk(*this, c);
    const Scale& scale = walk.scale();
    QuantizedChannel& coded = channels[c];
    const double filler = filler_of(walk, values, shape.cells());
    coded.centre = median_distance(walk, values, shape.cells(), filler);
    walk.fill(
        history, [](Index /*z*/, Index /*y*/) {},
        [&](Index cell, const double* row, Index x) {
          const double value = values[walk.place_of(cell)];
          if (!std::isfinite(value) || value == filler) return x > 0 ? row[x - 1] : 0;
          return remembered(scale.units_of(value) - walk.base_of(cell) - coded.centre);
        });
    coded.weights = {fit_weights(history, c, /*first_slice=*/false), fit_weights(history, c, /*first_slice=*/true)};

    coded.steps.resize(shape.cells());
    walk.restore(history, coded, restored, [&](Index cell, Index predicted) {
      const double value = values[walk.place_of(cell)];
      const Index steps = whole((value / scale.unit - static_cast<double>(predicted)) / units_in_a_step);
      const bool will_do = value != filler && std::abs(steps) < QuantizedChannel::largest_steps &&
                           scale.allows(value, scale.value_of(predicted + units_in_a_step * steps));
      coded.steps[cell] = will_do ? static_cast<std::int32_t>(steps) : QuantizedChannel::kept;
      if (!will_do) coded.exact.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
    });
  }
  return channels;
}

std::vector<float> Quantizer::restore(const std::vector<QuantizedChannel>& channels) const {
  std::vector<float> restored(shape.size());
  History history(shape.space());
  for (Index c = 0; c < shape.c; ++c)
    Walk(*this, c).restore(history, channels[c], restored, [](Index /*cell*/, Index /*predicted*/) {});
  return restored;
}

}  // namespace whorl::codec
