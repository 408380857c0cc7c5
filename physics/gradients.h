// Derivatives of fields, and their distributions.
#pragma once

#include <whorl/physics/fields.h>
#include <whorl/physics/grid.h>

namespace whorl::physics {

/// At each cell. Along a periodic, uniform axis it is that of the Fourier series. Elsewhere it is that of the parabola
/// through three cells, and NaN beside a masked one.
std::vector<float> derivative(const Fields& fields, const Grid& grid, Index channel, int axis);

/// Of the velocity's components that lie along the grid's axes.
struct VelocityGradients {
  VelocityGradients(const Fields& fields, const Grid& grid);

  std::vector<float> longitudinal;  ///< du/dx, dv/dy, dw/dz
  std::vector<float> transverse;    ///< du/dy and the others
  std::vector<float> divergence;    ///< Empty unless each axis has its component.
};

/// Of the values that are not NaN.
struct Distribution {
  static constexpr int bins = 81;
  static constexpr double bin_width = 0.25;
  static constexpr double centre_of(int bin) { return (bin - (bins - 1) / 2.0) * bin_width; }

  /// The density is that of the values over `unit`.
  Distribution(std::span<const float> values, double unit);

  double rms = 0;
  double skewness = 0;
  double flatness = 0;
  std::vector<double> density;
};

}  // namespace whorl::physics
