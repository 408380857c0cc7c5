// The scale against which a sample counts as nearly constant. Every VRMSE uses this one definition.
#pragma once

#include <whorl/io/select/normalization.h>

#include <span>

namespace whorl::physics {

/// A sample is nearly constant if its standard deviation is below this share of its channel's usual one.
inline constexpr double nearly_constant_share = 0.05;

/// How much one channel of one sample varies.
struct SampleSpread {
  static SampleSpread of(const io::Moments& values);

  double std;
  double peak;  ///< The largest distance of a value from the mean.
};

/// Returns the standard deviation that is usual among a channel's samples, or 0 for a constant channel. `all` has the
/// moments of all their values.
double usual_std(std::span<const SampleSpread> samples, const io::Moments& all);

}  // namespace whorl::physics
