// Perceptually uniform colour maps, for fractions from 0 to 1.
#pragma once

#include <whorl/io/images/canvas.h>

namespace whorl::io {

/// Violet through teal to yellow: a helix, so lightness and colour both change at a steady rate.
Colour sequential(double fraction);

/// Blue through near white to red, equally dark at equal distances from the middle.
Colour diverging(double fraction);

}  // namespace whorl::io
