// The loader's last step on a GPU: boxes of samples that are stored channel by channel become a normalised,
// channels-last batch.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::batch {

/// Where a box starts in the store, and how far apart its neighbours lie.
struct Placement {
  Index first;
  Index channel_stride;
  Index plane_stride;
  Index row_stride;
};

struct Assemble {
  static constexpr std::string_view name = "batch.assemble";
  static constexpr Index most_samples = 96;  ///< Their placements travel as the kernel's arguments.

  std::array<Placement, most_samples> placements;
  View store;
  View normalization;  ///< The channels' offsets, then their scales.
  View target;
  View input;  ///< The target again in bfloat16, or the target itself.

  auto operands() { return std::tie(normalization, target, target, input); }
  constexpr const View& subject() const { return input; }
};

}  // namespace whorl::kernels::batch
