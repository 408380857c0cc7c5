// A Gaussian filter, as SciPy's gaussian_filter computes it.
#pragma once

#include <whorl/io/select/picks.h>

namespace whorl::io::detail {

/// Out to four standard deviations.
std::vector<float> gaussian_weights(double sigma);

/// For a box that may reach beyond the sample's edges, which are mirrors unless they are periodic.
Picks filter_picks(const Box& box, const Extent& whole, const AxisSet& periodic, const AxisSet& mirrored = {});

/// Gives what filtering the whole sample would, at the cells of a box, which may run round a periodic edge. Other edges
/// are mirrors. Masked cells are left out of each average, and stay NaN.
void read_filtered(const Dataset& data, Index sample, const Box& box, const AxisSet& mirrored, double sigma,
                   const AxisSet& periodic, const Normalization& normalization, float* values);

}  // namespace whorl::io::detail
