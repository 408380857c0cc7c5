// Moves some samples to the end of a data set, so that a subset can hold them.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// Returns a whole data set with the marked samples last. Both parts keep their order. Throws an InputError if the
/// marks of one array vary along two of its axes.
Dataset with_last(const Dataset& data, const std::vector<bool>& is_marked);

}  // namespace whorl::io::detail
