// Fields as whole numbers of steps from a prediction, with a bound on every value's error.
//
// A value's prediction is its base, which a model may supply, plus a weighted sum of how far its neighbours turned out
// to lie from theirs. The encoder predicts from what the decoder will have, in the same exact arithmetic, and tries
// each result. One that misses the bound is kept as it is.
#pragma once

#include <whorl/core/shape.h>

#include <limits>
#include <span>
#include <vector>

namespace whorl::codec {

struct Weights {
  static constexpr Index most = 128;
  static constexpr Index largest = (1 << 18) - 1;
  static constexpr Index most_fraction_bits = 14;

  Index fraction_bits = 0;
  std::vector<Index> values;  ///< For the first so many of the lattice's taps.
};

struct QuantizedChannel {
  static constexpr std::int32_t largest_steps = 1 << 26;
  static constexpr std::int32_t kept = std::numeric_limits<std::int32_t>::min();

  Index centre = 0;                  ///< Added to the base, in sixteenths of a step.
  std::array<Weights, 2> weights;    ///< For most rows, and for those of the first slab.
  std::vector<std::int32_t> steps;   ///< For each cell, or `kept`.
  std::vector<std::uint32_t> exact;  ///< The bits of the values that are kept.
};

/// One sample's shape, with all values channels last.
struct Quantizer {
  Shape shape;
  std::span<const double> bounds;  ///< For each channel. A step is twice that.
  std::span<const double> base;    ///< Optional.

  /// Also gives what `restore` will.
  std::vector<QuantizedChannel> quantize(std::span<const double> values, std::vector<float>& restored) const;
  std::vector<float> restore(const std::vector<QuantizedChannel>& channels) const;
};

}  // namespace whorl::codec
