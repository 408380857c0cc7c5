// The recent values from which the codec predicts the next cell.
#pragma once

#include <whorl/codec/version_2/padded_grid.h>
#include <whorl/codec/version_2/quantizer.h>

#include <algorithm>

namespace whorl::codec::version_2 {

/// A ring buffer of the last three channels' residuals (value minus base), in sixteenths of a quantisation step. They
/// are integers, and small enough that any weighted sum of them is exact in a double, in whatever order it is taken.
/// The entropy coder uses a second History for the magnitudes of the quantised residuals.
class History {
 public:
  static constexpr Index largest = Index{1} << 28;

  explicit History(const Extent& size) : grid_(size), values_(3 * volume(grid_.padded)) {}

  const PaddedGrid& grid() const { return grid_; }

  double* row(Index channel, Index z, Index y) {
    return &values_[channel % 3 * volume(grid_.padded) + grid_.row(z, y)];
  }

  void start_channel(Index channel) {
    std::fill_n(&values_[channel % 3 * volume(grid_.padded)], volume(grid_.padded), 0);
  }

  /// Fills the padding that this row's taps will read with the nearest values that are already known.
  void start_row(Index channel, Index z, Index y) {
    const auto [deep, high, wide] = grid_.margin;
    for (Index i = 1; i <= high && y == 0 && z > 0; ++i) copy_row(row(channel, z - 1, 0), row(channel, z, -i));
    if (y > 0 || z > 0)
      std::fill_n(row(channel, z, y) - wide, wide, *(y > 0 ? row(channel, z, y - 1) : row(channel, z - 1, y)));
  }

  /// Copies the finished row's edge values into the padding.
  void end_row(Index channel, Index z, Index y) {
    const auto [depth, height, width] = grid_.size;
    const auto [deep, high, wide] = grid_.margin;
    double* const values = row(channel, z, y);
    std::fill_n(values - wide, wide, values[0]);
    std::fill_n(values + width, wide, values[width - 1]);
    for (Index i = 1; i <= high && (y == 0 || y == height - 1); ++i)
      copy_row(values, row(channel, z, y == 0 ? -i : y + i));
    for (Index i = 1; i <= deep && y == height - 1 && (z == 0 || z == depth - 1); ++i) {
      for (Index line = -high; line < height + high; ++line)
        copy_row(row(channel, z, line), row(channel, z == 0 ? -i : z + i, line));
    }
  }

 private:
  void copy_row(const double* from, double* to) const {
    std::copy_n(from - grid_.margin[2], grid_.padded[2], to - grid_.margin[2]);
  }

  PaddedGrid grid_;
  std::vector<double> values_;
};

}  // namespace whorl::codec::version_2
