#include <whorl/core/noise_scope.h>

#include <utility>

namespace whorl {

NoiseScope::NoiseScope(std::uint64_t seed, Index step, const View& step_on_device)
    : outer_(std::exchange(current(), {.seed = seed, .step = step, .step_on_device = step_on_device})) {}

NoiseScope::~NoiseScope() { current() = outer_; }

NoiseScope::State& NoiseScope::current() {
  thread_local State state;
  return state;
}

}  // namespace whorl
