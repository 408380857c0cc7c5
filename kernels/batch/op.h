// The loader's GPU kernels, which crop channels-first samples into a normalised, channels-last batch. The crops'
// positions are passed as kernel arguments, so no launch waits for a copy.
#pragma once

#include <whorl/kernels/table.h>

#include <limits>

namespace whorl::kernels::batch {

// The limits of one launch, whose arguments must fit in 4 KiB.
constexpr Index most_samples = 48;
constexpr Index most_frames = 256;

constexpr float no_limit = std::numeric_limits<float>::infinity();

/// A crop's position in a stored field. The crop may extend beyond the field's edges.
struct Placement {
  std::array<std::int32_t, 3> size;
  std::array<std::int32_t, 3> origin;
  std::uint32_t mirrored;  ///< Bit i is set if the crop is flipped along axis i.
};

/// Crops and normalises samples, concatenating each sample's frames along the channels. NaN becomes 0.
struct Assemble {
  static constexpr std::string_view name = "batch.assemble";

  std::array<Placement, most_samples> placements;
  std::array<Index, most_frames> starts;  ///< Each frame's offset in `store`, by sample and then by frame.
  std::uint32_t reflecting = 0;           ///< Bit i is set if axis i has reflecting edges. The other axes wrap around.
  float farthest = no_limit;              ///< Values of a greater magnitude become 0.
  View store;
  /// Four rows, each with a number for every channel of a frame: the offset, the scale, the constant from which a
  /// flipped value is subtracted, and the bit mask of the axes along which a flip changes the channel.
  View normalization;
  View values;
  View rounded;  ///< Optional: receives a bfloat16 copy of `values`.
  View mask;     ///< Optional: 0 where the store has NaN, and 1 elsewhere.

  auto operands() { return std::tie(normalization, values, values, rounded, mask); }
  constexpr const View& subject() const { return rounded.present() ? rounded : values; }
};

/// A one-dimensional filter along `axis`, without padding: the axis shrinks by the number of weights minus one.
struct Filter {
  static constexpr std::string_view name = "batch.filter";

  int axis = 0;
  float farthest = no_limit;
  View weights;
  View x;
  View divisor;  ///< Optional, with `mask`: y is the sum over the divisor where the mask is 1, and 0 elsewhere.
  View mask;
  View y;

  auto operands() { return std::tie(weights, x, divisor, mask, y); }
  constexpr const View& subject() const { return y; }
};

/// Fills `io::Batch::metric`.
struct Metric {
  static constexpr std::string_view name = "batch.metric";

  std::array<Placement, most_samples> placements;
  /// The offset in `store` of each sample's grid spacings, which are stored axis after axis.
  std::array<Index, most_samples> starts;
  /// Along each axis, the index of the cell with no neighbour before it, and of the cell with none after it. -1 means
  /// that there is no such cell.
  Extent first_cell;
  Extent last_cell;
  View store;
  View metric;

  auto operands() { return std::tie(metric); }
  constexpr const View& subject() const { return metric; }
};

static_assert(sizeof(Assemble) + sizeof(Index) <= 4096);

}  // namespace whorl::kernels::batch
