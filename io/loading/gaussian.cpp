#include <whorl/io/loading/gaussian.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::io::detail {
namespace {

/// Along each axis in turn, which loses its margins.
std::vector<float> smoothed(std::vector<float> values, Extent size, const Extent& margin, Index channels,
                            std::span<const float> weights) {
  for (int axis = 0; axis < 3; ++axis) {
    if (margin[axis] == 0) continue;
    const Index step = std::accumulate(size.begin() + axis + 1, size.end(), channels, std::multiplies());
    const Index before = size[axis] * step;
    size[axis] -= 2 * margin[axis];
    const Index after = size[axis] * step;
    std::vector<float> result(volume(size) * channels);
    for (Index line = 0; line * after < std::ssize(result); ++line) {
      float* const to = &result[line * after];
      for (Index tap = 0; tap < std::ssize(weights); ++tap) {
        const float* const from = &values[line * before + tap * step];
        const float weight = weights[tap];
        for (Index i = 0; i < after; ++i) to[i] += weight * from[i];
      }
    }
    values = std::move(result);
  }
  return values;
}

}  // namespace

std::vector<float> gaussian_weights(double sigma) {
  const Index radius = std::lround(4 * sigma);
  std::vector<float> weights;
  for (Index i = -radius; i <= radius; ++i)
    weights.push_back(static_cast<float>(std::exp(-0.5 * std::pow(static_cast<double>(i) / sigma, 2))));
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (float& weight : weights) weight = static_cast<float>(weight / sum);
  return weights;
}

CellIndices filter_indices(const Box& box, const Extent& whole, const AxisSet& periodic, const AxisSet& mirrored) {
  // A field between mirrors repeats after twice its length.
  CellIndices indices =
      wrapped_indices(box, each_axis([&](int axis) { return whole[axis] * (periodic[axis] ? 1 : 2); }), mirrored);
  for (int axis = 0; axis < 3; ++axis) {
    for (Index& cell : indices[axis]) cell = std::min(cell, 2 * whole[axis] - 1 - cell);
  }
  return indices;
}

void read_filtered(const Dataset& data, Index sample, const Box& box, const AxisSet& mirrored, double sigma,
                   const AxisSet& periodic, const Normalization& normalization, float* values) {
  const std::vector<float> weights = gaussian_weights(sigma);
  const Extent whole = data.extent(sample);
  const Index channels = std::ssize(data.channels());
  const Extent margin = each_axis([&](int axis) { return whole[axis] > 1 ? std::ssize(weights) / 2 : 0; });
  const Box wider{each_axis([&](int axis) { return box.origin[axis] - margin[axis]; }),
                  each_axis([&](int axis) { return box.size[axis] + 2 * margin[axis]; })};
  const CellIndices indices = filter_indices(wider, whole, periodic, mirrored);

  std::vector<float> field(volume(wider.size) * channels);
  gather_cells(data, sample, indices, normalization, field.data());
  const auto filtered = [&](std::vector<float> some) {
    return smoothed(std::move(some), wider.size, margin, channels, weights);
  };
  if (!data.selection().mask_invalid) {
    std::ranges::copy(filtered(std::move(field)), values);
    return;
  }
  std::vector<float> valid(field.size());
  std::ranges::transform(field, valid.begin(), [](float value) { return std::isnan(value) ? 0.0F : 1.0F; });
  std::ranges::replace_if(field, [](float value) { return std::isnan(value); }, 0);
  field = filtered(std::move(field));
  valid = filtered(std::move(valid));
  gather_cells(data, sample, wrapped_indices(box, whole, mirrored), normalization, values);
  for (std::size_t i = 0; i < field.size(); ++i) values[i] = std::isnan(values[i]) ? NAN : field[i] / valid[i];
}

}  // namespace whorl::io::detail
