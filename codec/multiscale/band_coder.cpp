#include <whorl/codec/grid/filter.h>
#include <whorl/codec/multiscale/band_coder.h>
#include <whorl/codec/multiscale/predictor_fit.h>

namespace whorl::codec {
namespace {

Index squared_length(const GridIndex& step) {
  return step[0] * step[0] + step[1] * step[1] + step[2] * step[2] + step[3] * step[3];
}

/// Returns the steps from a cell to those near it, the shortest first.
const std::vector<GridIndex>& short_steps() {
  static const std::vector<GridIndex> steps = [] {
    constexpr Index side = 2 * Layout::margin + 1;
    std::vector<GridIndex> found;
    for (Index i = 0; i < side * side * side * side; ++i) {
      GridIndex step{i / side / side / side, i / side / side % side, i / side % side, i % side};
      for (Index& entry : step) entry -= Layout::margin;
      if (squared_length(step) <= 5) found.push_back(step);
    }
    std::ranges::stable_sort(found, {}, squared_length);
    return found;
  }();
  return steps;
}

/// The values from which an error is predicted, for the band's first cell. The band's own errors come first.
struct References {
  enum Kind : std::uint8_t { own_error, curvature, other_channel };

  References(const Band& band, std::span<const CodedBand* const> earlier, const Grid& errors) {
    const auto add = [&](const Grid& grid, Kind kind, const auto& takes) {
      for (const GridIndex& step : short_steps()) {
        if (step != each_grid_axis([&](int axis) { return band.related[axis] ? step[axis] : 0; })) continue;
        if (!takes(step, squared_length(step))) continue;
        values.push_back(grid.at(step));
        kinds.push_back(kind);
      }
    };
    const bool has_four_axes = std::ranges::count(band.related, true) == grid_axes;
    add(errors, own_error, [&](const GridIndex& step, Index length) {
      return step < GridIndex{} && (length <= 2 || step[time_axis] == 0 || (!has_four_axes && length == 4));
    });
    own = std::ssize(values);
    add(band.curvature, curvature, [&](const GridIndex& step, Index length) {
      return length <= 1 || length == step[band.axis] * step[band.axis] ||
             (length == 2 && (step[time_axis] == 0 || !has_four_axes));
    });
    if (!band.interpolated.empty())
      add(band.interpolated, curvature, [](const GridIndex& /*step*/, Index length) { return length <= 1; });
    for (const CodedBand* other : earlier) {
      add(other->errors, other_channel,
          [&](const GridIndex& /*step*/, Index length) { return length <= (other == earlier[0] ? 1 : 0); });
    }
  }

  std::vector<const float*> values;
  std::vector<Kind> kinds;
  Index own;
};

}  // namespace

template <class Coder>
auto BandCoder<Coder>::code_prediction(const Band& band, std::span<const CodedBand* const> earlier, const Grid& errors,
                                       const Grid& target) -> Prediction {
  if (cells_of(errors.size()) < 32) return {};
  const References references(band, earlier, errors);
  Predictor predictor;
  if constexpr (Coder::is_encoder) {
    std::vector<const float*> known = references.values;
    for (Index k = 0; k < references.own; ++k) known[k] = target.at({}) + (known[k] - errors.at({}));
    predictor = fit_predictor(target, known, references.own, band.holes);
  }
  const int fraction_bits = coder_.code(predictor.fraction_bits, fraction_bits_);
  if (fraction_bits == 0) return {};
  predictor.weights.resize(references.values.size());
  Prediction prediction;
  for (std::size_t k = 0; k < references.values.size(); ++k) {
    const Index coded = weights_[references.kinds[k]].code(coder_, predictor.weights[k]);
    const float weight = std::ldexp(static_cast<float>(coded), -fraction_bits);
    if (references.values[k] == errors.at({}) - 1) {
      prediction.last = weight;
    } else if (references.values[k] == errors.at({}) - 2) {
      prediction.second_last = weight;
    } else if (weight != 0) {
      prediction.terms.push_back({references.values[k], weight});
    }
  }
  return prediction;
}

template <class Coder>
CodedBand BandCoder<Coder>::code(const Band& band, std::span<const CodedBand* const> earlier, const Grid& target) {
  const GridIndex& size = band.curvature.size();
  const Layout& layout = band.curvature.layout();
  Grid errors(size, layout);
  const Prediction prediction = code_prediction(band, earlier, errors, target);

  // In noise, the nearest magnitudes tell less than the mean of many.
  const bool is_rough = !band.interpolated.empty();
  std::vector<GridCoder::Hint> hints{{0, band.coarser_magnitudes.at({}), 0.1F}};
  Grid usual;
  if (is_rough) {
    usual = Grid(size, layout);
    hints.push_back({3, usual.fill(band.coarser_magnitudes.mean()).at({}), 2});
  }
  for (int back = 1; back <= std::ssize(earlier); ++back)
    hints.push_back({back, earlier[back - 1]->magnitudes.at({}), 0.1F / static_cast<float>(back)});
  GridCoder cells(size, layout, band.related, hints, band.holes, models_[is_rough ? grid_axes : band.axis], tables_);

  const Index width = size[row_axis];
  std::vector<float> sums(width + widest_vector);
  std::vector<float> integers(width);
  std::vector<float> dead_zones(width);  // NOLINT(misc-const-correctness): the encoder writes them
  for_each_row(size, [&](const GridIndex& row) {
    const float* const expected = cells.start_row(row);
    // From an exact 0, the errors could fade into subnormal numbers, which are slow.
    std::ranges::fill(sums, 1e-10F);
    add_terms(prediction.terms, layout.distance(row), sums.data(), width);
    if constexpr (!Coder::is_encoder) {
      cells.code_row(coder_, integers.data());
    } else if (goal_ == Goal::mean_error) {
      // Where 0 is likely, it is worth a larger error.
      for (Index x = 0; x < width; ++x) dead_zones[x] = 0.3F / (1 + 8 * expected[x]);
    }
    const float* const wanted = Coder::is_encoder ? target.at(row) : nullptr;
    const float* const holes = band.holes.empty() ? nullptr : band.holes.at(row);
    float* const restored = errors.at(row);
    const float last_weight = prediction.last;
    const float second_weight = prediction.second_last;
    const bool is_whole = band.is_whole;
    float last = 0;
    float second = 0;
    for (Index x = 0; x < width; ++x) {
      float predicted = sums[x] + second_weight * second + last_weight * last;
      if (is_whole) [[unlikely]]
        predicted = nearest_whole(predicted);
      second = last;
      if (holes != nullptr && holes[x] != 0) {
        integers[x] = 0;
        // The errors fade within a hole, whatever the weights.
        restored[x] = last = std::clamp(0.5F * predicted, -0x1p18F, 0x1p18F);
        continue;
      }
      if constexpr (Coder::is_encoder) {
        const float rest = wanted[x] - predicted;
        integers[x] = nearest_whole(std::min(std::max(-0x1p22F, rest - std::copysign(dead_zones[x], rest)), 0x1p22F));
      }
      restored[x] = last = predicted + integers[x];
    }
    if constexpr (Coder::is_encoder) cells.code_row(coder_, integers.data());
  });
  return {.errors = std::move(errors), .magnitudes = blur(cells.take_magnitudes(), band.related)};
}

template class BandCoder<RangeEncoder>;
template class BandCoder<RangeDecoder>;

}  // namespace whorl::codec
