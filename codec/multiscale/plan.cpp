#include <whorl/codec/multiscale/plan.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace whorl::codec {
namespace {

/// The cells that are left after some levels.
struct Coarse {
  GridIndex size;
  GridIndex spacing{1, 1, 1, 1};
};

/// How well interpolation along an axis predicts the odd cells.
struct Smoothness {
  float bits = INFINITY;  ///< The mean logarithm of the errors.
  float zeros = 0;        ///< The share of the errors that round to 0.
  bool is_rough = false;  ///< Whether the errors are nearly as large as the values.
};

/// Returns a logarithm that is linear between the powers of two, and the same on every machine.
float linear_log2(float value) { return static_cast<float>(std::bit_cast<std::int32_t>(value)) * 0x1p-23F - 127; }

/// Calls `visit(field, cell)` for cells that are spread evenly over a grid of this size and over the channels.
template <class Visit>
void visit_some(std::span<const Field> fields, const GridIndex& size, Index count, const Visit& visit) {
  // An additive recurrence, with the generalised golden ratios in 32 bits.
  constexpr std::array<std::uint32_t, grid_axes> ratios{3679390609U, 3152041523U, 2700274806U, 2313257647U};
  for (std::uint32_t i = 0; i < count; ++i) {
    visit(fields[i % fields.size()],
          each_grid_axis([&](int axis) { return Index{i * ratios[axis]} * size[axis] >> 32; }));
  }
}

Smoothness smoothness_along(std::span<const Field> fields, const Coarse& coarse, int axis, float step) {
  const GridIndex odd_size = size_of_half(coarse.size, axis, Parity::odd);
  const Index cells = cells_of(odd_size) * std::ssize(fields);
  float bits = 0;
  float plain_bits = 0;
  float zeros = 0;
  float count = 0;
  visit_some(fields, odd_size, std::min<Index>(cells, 64 + std::min<Index>(cells / 16, 1000)),
             [&](const Field& field, GridIndex cell) {
               const Index place = cell[axis] = 2 * cell[axis] + 1;
               for (int other = 0; other < grid_axes; ++other) cell[other] *= coarse.spacing[other];
               const Index stride = coarse.spacing[axis] * field.values.layout().strides[axis];
               const Index after = coarse.size[axis] - place - 1;
               const Index reach = place >= 3 && after >= 3 ? 3 : 1;
               if (!field.holes.empty() && *field.holes.at(cell) != 0) return;
               const float* const value = field.values.at(cell);
               float guess = (value[-stride] + value[after > 0 ? stride : -stride]) / 2;
               if (reach == 3) guess += (guess - (value[-3 * stride] + value[3 * stride]) / 2) / 8;
               const float error = std::abs(*value - guess) / (step * field.steps[cell[time_axis]]);
               bits += linear_log2(0.1F + error);
               plain_bits += linear_log2(0.1F + std::abs(*value) / (step * field.steps[cell[time_axis]]));
               zeros += 1 / (1 + 4 * error * error);
               count += 1;
             });
  return {.bits = count > 0 ? bits / count : 99,
          .zeros = count > 0 ? zeros / count : 0,
          .is_rough = count > 0 && bits > plain_bits};
}

/// Whether a cell is more like itself in the next frame than like a distant cell of its own frame.
bool are_frames_related(std::span<const Field> fields, const GridIndex& size) {
  const Index frames = size[time_axis];
  if (frames < 2) return false;
  float near = 0;
  float far = 0;
  visit_some(fields, with_entry(size, time_axis, frames - 1), 512, [&](const Field& field, const GridIndex& cell) {
    const float* const value = field.values.at(cell);
    const GridIndex other = each_grid_axis(
        [&](int axis) { return axis == time_axis ? cell[axis] : (cell[axis] + size[axis] / 4) % size[axis]; });
    const float step = field.steps[cell[time_axis]];
    near += linear_log2(1 + std::abs(value[field.values.layout().strides[time_axis]] - *value) / step);
    far += linear_log2(1 + std::abs(*field.values.at(other) - *value) / step);
  });
  return near < 0.7F * far;
}

}  // namespace

// The smoothest axis is halved first, so that the largest levels are the best predicted.
Plan plan_for(std::span<const Field> fields, Goal goal) {
  Coarse coarse{.size = fields.front().values.size()};
  Plan plan{.relates_frames = are_frames_related(fields, coarse.size)};
  float step = 1;
  while (cells_of(coarse.size) > 1) {
    int best = time_axis;
    Smoothness smoothest;
    for (int axis = plan.relates_frames ? time_axis : time_axis + 1; axis < grid_axes; ++axis) {
      if (coarse.size[axis] == 1) continue;
      if (const Smoothness own = smoothness_along(fields, coarse, axis, step); own.bits < smoothest.bits) {
        smoothest = own;
        best = axis;
      }
    }
    // The more of a level rounds to 0, the more of the coarser cells' errors it takes over.
    const float wanted = goal == Goal::mean_error ? 14 * smoothest.zeros : 6 * smoothest.zeros * smoothest.zeros;
    const int shrink = step < 0.15F || smoothest.is_rough ? 0 : static_cast<int>(std::lround(wanted));
    plan.levels.push_back({.axis = best, .shrink = shrink, .is_rough = smoothest.is_rough});
    step *= 1 - static_cast<float>(shrink) / 64;
    coarse.size = size_of_half(coarse.size, best, Parity::even);
    coarse.spacing[best] *= 2;
  }
  return plan;
}

}  // namespace whorl::codec
