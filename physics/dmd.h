// Dynamic mode decomposition (Schmid, 2010): the best linear step among the leading POD modes.
#pragma once

#include <whorl/physics/linear_algebra.h>

namespace whorl::physics {

struct Dmd {
  /// Each row of `after` is the frame that follows that row of `before`. The rank may come out lower.
  static Dmd fit(Rows before, Rows after, Index rank);

  /// Returns the frame so many steps after this one.
  std::vector<float> predict(std::span<const float> frame, Index steps) const;

  std::vector<float> mean;
  Rows modes;
  Rows step;                  ///< Row i has the coefficients that mode i turns into.
  std::vector<float> offset;  ///< Added in each step, since the frames' mean is seldom the point that they circle.
};

}  // namespace whorl::physics
