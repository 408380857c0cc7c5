// Derivatives of fields, and their distributions.
#pragma once

#include <whorl/physics/fields.h>
#include <whorl/physics/grid.h>

namespace whorl::physics {

/// Returns a channel's derivative along `axis` at each cell. On a periodic, uniform axis the derivative is spectral.
/// Elsewhere it is a three-point finite difference, and NaN beside a masked cell.
std::vector<float> derivative(const Fields& fields, const Grid& grid, Index channel, int axis);

/// The gradients of the velocity components that lie along the grid's axes.
struct VelocityGradients {
  VelocityGradients(const Fields& fields, const Grid& grid);

  std::vector<float> longitudinal;  ///< du/dx, dv/dy, dw/dz
  std::vector<float> transverse;    ///< du/dy and the others
  std::vector<float> divergence;    ///< Empty unless each axis has its component.
};

/// The moments and the probability density of some values, ignoring NaN.
struct Distribution {
  static constexpr int bins = 81;
  static constexpr double bin_width = 0.25;
  static constexpr double centre_of(int bin) { return (bin - (bins - 1) / 2.0) * bin_width; }

  /// The density is that of the values divided by `unit`.
  Distribution(std::span<const float> values, double unit);

  double rms = 0;
  double skewness = 0;
  double flatness = 0;
  std::vector<double> density;
};

}  // namespace whorl::physics
