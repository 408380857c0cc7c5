// Finding the time at which each sample was taken.
#pragma once

#include <whorl/io/select/block.h>

namespace whorl::io {

/// Returns each sample's time, or nothing unless the files give one for every sample. A time comes from a coordinate
/// along the time axis, or for a snapshot from a number called `time` or `t`, as a data set or an attribute.
std::vector<double> times_of(const Dataset& data);

namespace detail {

/// Returns the list that holds the times along an array's axis, or null.
const TimeList* times_along(const Array& array, std::size_t axis, const Listing& file);

/// Returns the times of a block's steps, with no values if it has none. `file` is that of its first field, and the
/// block is number `place` of `blocks` there, since a file of several snapshots may list their times in one array.
TimeList times_of_block(const Block& block, const Listing& file, Index place, Index blocks);

/// Converts all blocks' times to the units of the first that has any. Returns false if some cannot be converted.
bool to_common_units(std::span<Block> blocks);

/// The step that most of some times have.
struct UsualStep {
  explicit UsualStep(std::span<const double> times, double rounding = 0);

  /// Solvers with an adaptive step write only roughly evenly, and months differ too, so a tenth makes no difference.
  bool fits(double interval) const;

  double step = 0;  ///< 0 if time does not pass.
  double rounding;
};

}  // namespace detail
}  // namespace whorl::io
