// A Gaussian filter, as SciPy's gaussian_filter computes it.
#pragma once

#include <whorl/io/select/gather.h>

namespace whorl::io::detail {

/// Returns the filter's taps, truncated at four standard deviations.
std::vector<float> gaussian_weights(double sigma);

/// Returns the indices of a box that may extend past the sample's edges: periodic axes wrap, and the others reflect.
CellIndices filter_indices(const Box& box, const Extent& whole, const AxisSet& periodic, const AxisSet& mirrored = {});

/// Reads a box of the filtered sample, with the same values as if the whole sample had been filtered. Periodic axes
/// wrap, and the others reflect. Masked cells are left out of each average, and stay NaN.
void read_filtered(const Dataset& data, Index sample, const Box& box, const AxisSet& mirrored, double sigma,
                   const AxisSet& periodic, const Normalization& normalization, float* values);

}  // namespace whorl::io::detail
