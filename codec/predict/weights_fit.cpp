#include <whorl/codec/predict/weights_fit.h>
#include <whorl/physics/linear_algebra.h>

#include <cmath>
#include <numeric>

namespace whorl::codec {
namespace {

constexpr double step = 16;                // in the units of a History
constexpr Index cells_for_each_tap = 160;  // or a weight costs more to store than it saves
constexpr Index ample_cells = 16384;

}  // namespace

Weights fit_weights(History& history, Index channel, bool first_slice) {
  const PaddedGrid& grid = history.grid();
  const auto [depth, height, width] = grid.size;
  const Index slab_rows = depth > 1 ? height : Index{height > 1};
  const Index cells = (first_slice ? slab_rows : depth * height - slab_rows) * width;
  std::vector<PaddedGrid::Tap> taps = grid.taps(channel, first_slice);
  taps.resize(std::min({std::ssize(taps), Weights::most, 3 + cells / cells_for_each_tap}));
  if (cells < 32 || taps.empty()) return {};

  // Each cell is scaled to count alike, so that no outlier or single shear layer decides.
  const Index count = std::min(cells, ample_cells);
  physics::Rows rows{.length = std::ssize(taps) + 1, .values = std::vector<float>(count * (taps.size() + 1))};
  double noise = 0;
  for (Index i = 0; i < count; ++i) {
    const Index cell = (first_slice ? 0 : slab_rows * width) + i * 1000003 % cells;
    const Index z = cell / width / height;
    const Index y = cell / width % height;
    const std::span<float> row = rows[i];
    for (std::size_t k = 0; k < taps.size(); ++k)
      row[k] = static_cast<float>(history.row(channel - taps[k].channels_back, z, y)[cell % width + taps[k].distance]);
    row.back() = static_cast<float>(history.row(channel, z, y)[cell % width]);
    const double size =
        std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / static_cast<double>(row.size()) + step * step;
    const auto factor = static_cast<float>(1 / std::sqrt(size));
    for (float& value : row) value *= factor;
    noise += step * step / 12 / size / static_cast<double>(count);
  }
  const std::vector<double> best = physics::regress_last_column(rows, noise);

  // The better they predict, the more digits they need.
  double left_over = noise;
  for (Index i = 0; i < count; ++i)
    left_over += std::pow(rows[i].back() - std::inner_product(best.begin(), best.end(), rows[i].begin(), 0.0), 2) /
                 static_cast<double>(count);
  if (!std::isfinite(left_over)) return {};
  Weights weights{.fraction_bits =
                      std::clamp<Index>(std::lround(std::log2(static_cast<double>(cells) / left_over) / 2) - 2, 2,
                                        Weights::most_fraction_bits)};
  for (const double weight : best) {
    const double scaled = std::clamp(weight, -15.0, 15.0) * static_cast<double>(Index{1} << weights.fraction_bits);
    weights.values.push_back(std::lround(scaled));
  }
  return weights;
}

}  // namespace whorl::codec
