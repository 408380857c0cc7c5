// Counts the unmasked values in any box of a field.
#pragma once

#include <whorl/io/support/box.h>

#include <cstdint>
#include <vector>

namespace whorl::io::detail {

/// A bit for each value of a field that is not NaN. With it, the host can count a box's valid values without asking the
/// GPU that holds the field.
class ValidCells {
 public:
  ValidCells() = default;
  /// The values are stored channel by channel.
  ValidCells(const float* values, Index channels, const Extent& size);

  /// Returns the valid values of all channels in a box, which starts within the field and may wrap round its edges.
  Index count(const Box& box) const;

 private:
  /// Returns how many of the first `values` values are valid.
  Index count_before(Index values) const;

  Index channels_ = 0;
  Extent size_{};
  std::vector<std::uint64_t> words_;
  std::vector<Index> before_;  // the number of set bits before each word
};

}  // namespace whorl::io::detail
