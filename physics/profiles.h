// Reynolds averages along an axis. Masked values are left out.
#pragma once

#include <whorl/physics/fields.h>
#include <whorl/physics/grid.h>

namespace whorl::physics {

using Profile = std::vector<double>;

/// Returns the axes that the mean flow is averaged over, besides the samples. These are the periodic axes, or all but
/// `profile_axis` if that mean would have fewer than 16 values.
io::AxisSet averaged_axes(const Shape& shape, const io::Geometry& geometry, int profile_axis);

/// Returns the fields minus their mean over the samples and the `averaged` axes.
Fields fluctuations(const Fields& fields, const io::AxisSet& averaged);

/// Returns a channel's mean over the samples and all axes but `axis`.
Profile mean_profile(const Fields& fields, Index channel, int axis);
/// Returns the same mean of the product of two channels, such as a Reynolds stress.
Profile product_profile(const Fields& fields, Index first, Index second, int axis);

/// Returns the r.m.s. difference between two sets of fluctuations, divided by the r.m.s. of the true set.
Profile relative_error_profile(const Fields& truth, const Fields& other, Index channel, int axis);

}  // namespace whorl::physics
