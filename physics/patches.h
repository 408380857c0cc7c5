// Cuts fields into patches, which are the rows that a POD is fitted on.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/physics/fields.h>
#include <whorl/physics/linear_algebra.h>

namespace whorl::physics {

/// Reads a bounded subset of the data: boxes of one size, from samples spread over the whole data set. The boxes are no
/// smaller than `least` if the samples allow. Masked values become 0.
Fields read_pieces(const io::Dataset& data, const io::Normalization& normalization, const Extent& least);

/// Returns up to `count` patches from random places. Patches with outliers are scaled down to match the rest.
Fields draw_patches(const Fields& pieces, const Extent& patch, Index count);

/// Returns up to `count` of the samples, spread over all.
Fields spread_samples(const Fields& fields, Index count);

/// Scales down the rows that are far longer than the others, and with them the same rows of `targets`.
void tame_outliers(Rows& rows, Rows* targets = nullptr);

/// Returns how many patches tile a field.
Index patches_in(const Extent& field, const Extent& patch);

/// Tiles the fields with patches, and returns one row per patch. The far edges are repeated to fill the last patches.
Rows cut_into_patches(const Fields& fields, const Extent& patch);
/// The inverse of `cut_into_patches`.
Fields join_patches(const Rows& patches, const Extent& patch, const Shape& shape);

/// Subtracts the mean row from every row, and returns that mean.
std::vector<float> remove_mean(Rows& rows);

}  // namespace whorl::physics
