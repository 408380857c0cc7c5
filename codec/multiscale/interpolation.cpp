#include <whorl/codec/grid/filter.h>
#include <whorl/codec/multiscale/interpolation.h>

namespace whorl::codec {
namespace {

// Past the last even cell, half of the slope goes on.
Stencil linear(Index i, Index length) {
  if (i + 1 < length) return {0, {0.5, 0.5}};
  return length < 3 ? Stencil{0, {1}} : Stencil{-1, {-0.25, 1.25}};
}

// Beside an end there are only three cells, so the interpolation is quadratic.
Stencil cubic_less_linear(Index i, Index length) {
  if (length < 3 || i == length - 1) return {};
  if (i == 0) return {0, {-0.125, 0.25, -0.125}};
  if (i == length - 2) return {-1, {-0.125, 0.25, -0.125}};
  return {-1, {-0.0625, 0.0625, 0.0625, -0.0625}};
}

Stencil odds_beside(Index i, Index length) {
  if (i == 0) return {0, {1}};
  return i < length ? Stencil{-1, {1, 1}} : Stencil{-1, {1}};
}

}  // namespace

Interpolation::Interpolation(const Grid& even, int axis, const GridIndex& odd_size)
    : curvature(odd_size, even.layout()) {
  add_filtered(even, axis, cubic_less_linear, 1, curvature);
  values = curvature;
  add_filtered(even, axis, linear, 1, values);
}

void spread_to_even(const Grid& errors, int axis, Grid& even) { add_filtered(errors, axis, odds_beside, 0.25F, even); }

}  // namespace whorl::codec
