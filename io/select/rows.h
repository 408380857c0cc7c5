// The two passes that every value makes on its way into a batch, in vectors.
#pragma once

#include <whorl/core/shape.h>

namespace whorl::io::detail {

/// to[x] = (from[x * step] - offset) * gain. False if a value may not fit a float, before or
/// after.
bool normalize_row(const float* from, Index step, Index count, double offset, double gain, float* to);
bool normalize_row(const double* from, Index step, Index count, double offset, double gain, float* to);

/// From a plane for each channel to channels last.
void interleave(const float* planes, Index cells, Index channels, float* to);

}  // namespace whorl::io::detail
