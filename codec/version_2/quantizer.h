// Restores the values of versions 1 and 2, each of which is stored as a whole number of steps from its prediction.
//
// A value's prediction is its base, which a model may supply, plus a weighted sum of its neighbours' residuals from
// their bases. A value that would have missed the bound is stored unquantised.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/io/support/stored_type.h>

#include <limits>
#include <span>
#include <vector>

namespace whorl::codec::version_2 {

/// The fixed-point coefficients of a linear predictor.
struct Weights {
  static constexpr Index most = 128;
  static constexpr Index largest = (1 << 18) - 1;
  static constexpr Index most_fraction_bits = 14;

  Index fraction_bits = 0;
  std::vector<Index> values;  ///< One coefficient for each of the first taps of `PaddedGrid::taps`.
};

struct QuantizedChannel {
  static constexpr std::int32_t largest_steps = 1 << 26;
  /// The escape code in `steps` for a value that is stored unquantised.
  static constexpr std::int32_t kept = std::numeric_limits<std::int32_t>::min();

  io::StoredValue origin = 0;       ///< The origin of the channel's Lattice.
  Index centre = 0;                 ///< Added to the base, in sixteenths of a step.
  std::array<Weights, 2> weights;   ///< The usual predictor, and the predictor for the first index of the slowest axis.
  std::vector<std::int32_t> steps;  ///< Each cell's quantised residual, or `kept`.
  std::vector<io::StoredValue> exact;  ///< The unquantised values, in order.
};

/// Restores one sample's stored values. All values are channels last.
struct Quantizer {
  Shape shape;
  std::span<const io::StoredType> types;  ///< The type of each channel.
  std::span<const double> bounds;  ///< The error bound of each channel, in physical units. A step is about twice that.
  std::span<const double> base;    ///< Optional: a first estimate of every physical value, such as a model's output.

  std::vector<io::StoredValue> restore(const std::vector<QuantizedChannel>& channels) const;
};

}  // namespace whorl::codec::version_2
