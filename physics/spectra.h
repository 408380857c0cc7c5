// Energy spectra, averaged over samples. A spectrum's sum, times its step in wavenumber, is half the variance summed
// over the channels. Masked values count as the mean.
#pragma once

#include <whorl/physics/fields.h>
#include <whorl/physics/grid.h>

namespace whorl::physics {

struct Spectrum {
  std::vector<double> wavenumbers;  ///< In radians for each unit of length, from one wave on.
  std::vector<double> energy;
};

/// Of the lines along a uniform axis, each about its own mean. Unless the axis is periodic, through a Hann window.
Spectrum spectrum_along(const Fields& fields, const Grid& grid, std::span<const Index> channels, int axis);

/// Over spherical shells, for a grid that is periodic and uniform along all its axes.
Spectrum shell_spectrum(const Fields& fields, const Grid& grid, std::span<const Index> channels);

}  // namespace whorl::physics
