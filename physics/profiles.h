// Reynolds averages along an axis. Masked values are left out.
#pragma once

#include <whorl/physics/fields.h>
#include <whorl/physics/grid.h>

namespace whorl::physics {

using Profile = std::vector<double>;

/// The axes over which the mean flow is taken, beside the samples: the periodic ones. Where that would be a mean of
/// fewer than 16 values, all but the profile's own.
io::AxisSet averaged_axes(const Shape& shape, const io::Geometry& geometry, int profile_axis);

/// What is left of each value without the mean over the samples and those axes.
Fields fluctuations(const Fields& fields, const io::AxisSet& averaged);

/// Over all samples and the other axes: of a channel, and of the product of two.
Profile mean_profile(const Fields& fields, Index channel, int axis);
Profile product_profile(const Fields& fields, Index first, Index second, int axis);

/// The r.m.s. difference between two sets of fluctuations, over the r.m.s. of the true ones.
Profile relative_error_profile(const Fields& truth, const Fields& other, Index channel, int axis);

}  // namespace whorl::physics
