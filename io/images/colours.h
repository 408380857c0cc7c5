// Perceptually uniform colour maps, for fractions from 0 to 1.
#pragma once

#include <whorl/io/images/canvas.h>

namespace whorl::io {

/// Runs from violet through teal to yellow. Lightness and hue both change at a steady rate.
Colour sequential(double fraction);

/// Runs from blue through near white to red, and is equally dark at equal distances from the middle.
Colour diverging(double fraction);

}  // namespace whorl::io
