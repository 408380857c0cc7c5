#pragma once

#include <whorl/core/shape.h>

#include <cstdint>

namespace whorl::nn {

/// How the learning rate changes over a run, as a factor on the optimiser's own.
struct Schedule {
  enum class Decay : std::uint8_t {
    constant,
    cosine,       ///< To zero.
    exponential,  ///< To a hundredth.
  };

  Decay decay = Decay::constant;
  Index warmup = 0;  ///< The first steps, over which the rate also rises linearly.

  /// For the step that follows `steps_taken`, with `progress` of the run (0 to 1) behind it.
  double factor(Index steps_taken, double progress) const;
};

}  // namespace whorl::nn
