#include <whorl/codec/entropy/exact_product.h>
#include <whorl/codec/predict/history.h>
#include <whorl/codec/predict/lattice.h>
#include <whorl/codec/predict/weights_fit.h>

#include <cmath>
#include <map>
#include <optional>

namespace whorl::codec {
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

/// One channel, as the encoder and the decoder both walk it.
class Walk {
 public:
  Walk(const Quantizer& quantizer, Index channel, io::StoredValue origin)
      : quantizer_(quantizer),
        channel_(channel),
        lattice_(quantizer.types[channel], quantizer.bounds[channel], origin) {}

  const Lattice& lattice() const { return lattice_; }
  Index place_of(Index cell) const { return cell * quantizer_.shape.c + channel_; }
  Index base_of(Index cell) const {
    return quantizer_.base.empty() ? 0 : lattice_.units_of_physical(quantizer_.base[place_of(cell)]);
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
  void restore(History& history, const QuantizedChannel& coded, std::vector<io::StoredValue>& restored,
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
      io::StoredValue& value = restored[place_of(cell)];
      if (coded.steps[cell] != QuantizedChannel::kept) {
        const Index distance = expected + Lattice::units_in_a_step * coded.steps[cell];
        value = lattice_.value_of(base + distance);
        return remembered(distance);
      }
      value = coded.exact[next_exact++];
      return remembered(expected - expected / 8);  // fades, so that a large hole cannot make it grow
    });
  }

 private:
  const Quantizer& quantizer_;
  Index channel_;
  Lattice lattice_;
};

/// Chooses how to code one channel.
class ChannelEncoder {
 public:
  ChannelEncoder(const Quantizer& quantizer, Index channel, std::span<const io::StoredValue> values,
                 Precision precision)
      : channel_(channel),
        type_(quantizer.types[channel]),
        check_(type_, quantizer.bounds[channel], precision),
        values_(channel_of(values, channel, quantizer.shape)),
        filler_(find_filler()),
        origin_(choose_origin(Lattice(type_, quantizer.bounds[channel]))),
        walk_(quantizer, channel, origin_),
        coarse_from_(find_coarse_from()) {}

  QuantizedChannel encode(History& history, std::vector<io::StoredValue>& restored) const {
    const Lattice& lattice = walk_.lattice();
    QuantizedChannel coded{.origin = origin_, .centre = median_distance()};
    walk_.fill(
        history, [](Index /*z*/, Index /*y*/) {},
        [&](Index cell, const double* row, Index x) {
          if (!is_predicted(cell)) return x > 0 ? row[x - 1] : 0;
          return remembered(distance_of(cell) - coded.centre);
        });
    coded.weights = {fit_weights(history, channel_, /*first_slice=*/false),
                     fit_weights(history, channel_, /*first_slice=*/true)};

    coded.steps.resize(values_.size());
    walk_.restore(history, coded, restored, [&](Index cell, Index predicted) {
      const io::StoredValue value = values_[cell];
      const bool may_move = is_predicted(cell) && lattice.exists();
      if (may_move && std::abs(type_.to_number(value)) < coarse_from_) {
        const Index steps = lattice.steps_to(lattice.position_of(value), predicted);
        if (std::abs(steps) < QuantizedChannel::largest_steps &&
            check_.allows(value, lattice.value_of(predicted + Lattice::units_in_a_step * steps))) {
          coded.steps[cell] = static_cast<std::int32_t>(steps);
          return;
        }
      }
      coded.steps[cell] = QuantizedChannel::kept;
      coded.exact.push_back(may_move ? shortened(value) : value);
    });
    return coded;
  }

 private:
  static std::vector<io::StoredValue> channel_of(std::span<const io::StoredValue> values, Index channel,
                                                 const Shape& shape) {
    std::vector<io::StoredValue> own(shape.cells());
    for (Index cell = 0; cell < shape.cells(); ++cell) own[cell] = values[cell * shape.c + channel];
    return own;
  }

  bool is_predicted(Index cell) const { return values_[cell] != filler_ && check_.is_ordinary(values_[cell]); }

  /// Returns a cell's distance from its base, in units.
  Index distance_of(Index cell) const {
    return walk_.lattice().units_of(walk_.lattice().position_of(values_[cell])) - walk_.base_of(cell);
  }

  /// Returns a value that fills whole regions, such as 0 in a solid or -9999 for no data, if there is one. Storing that
  /// value unquantised costs less than predicting across the regions' edges.
  std::optional<io::StoredValue> find_filler() const {
    std::map<io::StoredValue, Index> repeats;
    for (std::size_t cell = 4; cell < values_.size(); cell += 5) {
      const io::StoredValue value = values_[cell];
      if (value == values_[cell - 1] && value == values_[cell - 2] && value == values_[cell - 4] &&
          check_.is_ordinary(value))
        ++repeats[value];
    }
    const auto commonest = std::ranges::max_element(repeats, {}, [](const auto& entry) { return entry.second; });
    if (commonest == repeats.end() || commonest->second <= std::ssize(values_) / 1000) return std::nullopt;
    return commonest->first;
  }

  /// Returns the one of some predicted cells whose `key` is their median.
  template <class Key>
  std::optional<Index> median_cell(const Key& key) const {
    std::vector<std::pair<decltype(key(Index())), Index>> some;
    for (Index cell = 0; cell < std::ssize(values_); cell += std::ssize(values_) / 512 | 1) {
      if (is_predicted(cell)) some.emplace_back(key(cell), cell);
    }
    if (some.empty()) return std::nullopt;
    std::ranges::nth_element(some, some.begin() + std::ssize(some) / 2);
    return some[some.size() / 2].second;
  }

  Index median_distance() const {
    const std::optional<Index> cell = median_cell([&](Index other) { return distance_of(other); });
    return cell ? distance_of(*cell) : 0;
  }

  /// Returns a typical value if that is too many units from 0, and otherwise 0, which takes no room.
  io::StoredValue choose_origin(const Lattice& from_zero) const {
    if (type_.bytes < 8) return 0;
    const std::optional<Index> cell = median_cell([&](Index other) { return type_.to_number(values_[other]); });
    return cell && std::abs(from_zero.units_of(type_.to_number(values_[*cell]))) > Index{1} << 36 ? values_[*cell] : 0;
  }

  /// Returns the magnitude from which a float's own spacing exceeds the tolerance. Such values cost less unquantised.
  double find_coarse_from() const {
    if (type_.is_integer() || !walk_.lattice().exists()) return INFINITY;
    constexpr std::array digits{11, 24, 53};
    return std::ldexp(1.0, std::ilogb(walk_.lattice().tolerance()) + digits.at(type_.bytes / 4));
  }

  /// Returns a float64 that is within the bound and ends in many zeros, which the entropy coder leaves out.
  io::StoredValue shortened(io::StoredValue value) const {
    if (type_.is_integer() || type_.bytes < 8) return value;
    const double number = type_.to_number(value);
    if (!std::isnormal(number)) return value;
    const int spare_bits = std::min(std::ilogb(walk_.lattice().tolerance()) - std::ilogb(number) + 52, 52);
    constexpr int beyond_float32 = 29;
    for (const int bits : {std::max(spare_bits, beyond_float32), beyond_float32, spare_bits}) {
      if (bits <= 0) continue;
      const io::StoredValue rounded = (value + (io::StoredValue{1} << (bits - 1))) >> bits << bits;
      if (check_.allows(value, rounded)) return rounded;
    }
    return value;
  }

  Index channel_;
  const io::StoredType& type_;
  BoundCheck check_;
  std::vector<io::StoredValue> values_;
  std::optional<io::StoredValue> filler_;
  io::StoredValue origin_;
  Walk walk_;
  double coarse_from_;
};

}  // namespace

std::vector<QuantizedChannel> Quantizer::quantize(std::span<const io::StoredValue> values, Precision precision,
                                                  std::vector<io::StoredValue>& restored) const {
  restored.resize(shape.size());
  History history(shape.space());
  std::vector<QuantizedChannel> channels(shape.c);
  for (Index c = 0; c < shape.c; ++c)
    channels[c] = ChannelEncoder(*this, c, values, precision).encode(history, restored);
  return channels;
}

std::vector<io::StoredValue> Quantizer::restore(const std::vector<QuantizedChannel>& channels) const {
  std::vector<io::StoredValue> restored(shape.size());
  History history(shape.space());
  for (Index c = 0; c < shape.c; ++c)
    Walk(*this, c, channels[c].origin).restore(history, channels[c], restored, [](Index /*cell*/, Index /*predicted*/) {
    });
  return restored;
}

}  // namespace whorl::codec
