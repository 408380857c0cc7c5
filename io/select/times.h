// Finding the time at which each sample was taken.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io {

/// Returns each sample's time, or nothing unless the files give one for every sample. A time comes from a coordinate
/// along the time axis, or for a snapshot from a number called `time` or `t`, as a data set or an attribute.
std::vector<double> times_of(const Dataset& data);

}  // namespace whorl::io
