// The loader's last step on a GPU: boxes of samples that are stored channel by channel become a normalised,
// channels-last batch.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::batch {

/// Where a sample starts in the store, and which of its cells are taken. They may run round its edges.
struct Placement {
  Index first;
  Extent size;
  std::array<std::int32_t, 3> origin;
  std::uint32_t mirrored;  ///< A bit for each axis.
};

struct Assemble {
  static constexpr std::string_view name = "batch.assemble";
  static constexpr Index most_samples = 64;  ///< Their placements travel as the kernel's arguments.

  std::array<Placement, most_samples> placements;
  float farthest;  ///< Values of a greater size become 0.
  View store;
  /// Rows of a number for each channel: offsets, scales, what a flipped value is subtracted from, and the bits of the
  /// axes that flip it.
  View normalization;
  View target;
  View input;  ///< The target again in bfloat16, or the target itself.

  auto operands() { return std::tie(normalization, target, target, input); }
  constexpr const View& subject() const { return input; }
};

}  // namespace whorl::kernels::batch
