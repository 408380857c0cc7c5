// Patches of fields, as the rows that a POD is fitted on.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/physics/fields.h>
#include <whorl/physics/linear_algebra.h>

namespace whorl::physics {

/// A bounded amount of the data: boxes of one size, no smaller than `least` where the samples allow, from samples
/// spread over all of it. Masked values are 0.
Fields read_pieces(const io::Dataset& data, const io::Normalization& normalization, const Extent& least);

/// Up to `count` patches at random places. Those that an outlier dominates are scaled down to the size of the others.
Fields draw_patches(const Fields& pieces, const Extent& patch, Index count);

/// All patches, side by side and in the order of their cells. The far edges are repeated to fill the last ones.
Rows cut_into_patches(const Fields& fields, const Extent& patch);
Fields join_patches(const Rows& patches, const Extent& patch, const Shape& shape);

/// Subtracts the mean row from each, and returns it.
std::vector<float> remove_mean(Rows& rows);

}  // namespace whorl::physics
