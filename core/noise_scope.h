// What the ops that draw noise take their numbers from.
#pragma once

#include <whorl/core/view.h>

namespace whorl {

/// Sets the calling thread's seed and step for this scope. A value of noise is a function of those two, of how many
/// tensors the scope has drawn before, and of the value's place in the global batch. A step makes its own scope.
class NoiseScope {
 public:
  explicit NoiseScope(std::uint64_t seed, Index step = 0, const View& step_on_device = {});
  ~NoiseScope();
  NoiseScope(const NoiseScope&) = delete;
  NoiseScope& operator=(const NoiseScope&) = delete;

  struct State {  // Internal.
    std::uint64_t seed = 0;
    Index step = 0;
    View step_on_device;  ///< If present, it stands for `step`, so that a graph draws anew at each replay.
    Index draws = 0;
  };
  /// Internal. Outside any scope, the seed and the step are 0.
  static State& current();

 private:
  State outer_;
};

}  // namespace whorl
