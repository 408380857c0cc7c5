// Learning-rate schedules.
#pragma once

#include <whorl/core/shape.h>

#include <cstdint>

namespace whorl::nn {

/// How the learning rate changes over a run, as a factor on the optimiser's base rate.
struct Schedule {
  enum class Decay : std::uint8_t {
    constant,
    cosine,       ///< Falls to zero at the end of the run.
    exponential,  ///< Falls to a hundredth.
  };

  Decay decay = Decay::constant;
  Index warmup = 0;  ///< The number of steps at the start over which the rate also rises linearly.

  /// Returns the factor for the step that follows `steps_taken`, when the fraction `progress` of the run is done.
  double factor(Index steps_taken, double progress) const;
};

}  // namespace whorl::nn
