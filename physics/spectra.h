// Energy spectra, averaged over samples. A spectrum's sum, times its step in wavenumber, is half the variance summed
// over the channels. The edge of a mask would add energy at all wavenumbers, so lines and boxes with masked cells
// are left out. A spectrum is empty if that leaves nothing of some channel.
#pragma once

#include <whorl/physics/fields.h>
#include <whorl/physics/grid.h>

namespace whorl::physics {

struct Spectrum {
  std::vector<double> wavenumbers;  ///< In radians per unit of length, starting from the first non-zero wavenumber.
  std::vector<double> energy;
};

/// Returns the one-dimensional spectrum along a uniform axis. Each line loses its own mean, and gets a Hann window
/// unless the axis is periodic.
Spectrum spectrum_along(const Fields& fields, const Grid& grid, std::span<const Index> channels, int axis);

/// Returns the spectrum over spherical shells. The grid must be periodic and uniform along all its axes.
Spectrum shell_spectrum(const Fields& fields, const Grid& grid, std::span<const Index> channels);

}  // namespace whorl::physics
