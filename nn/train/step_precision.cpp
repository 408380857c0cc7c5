#include <whorl/nn/train/step_precision.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace whorl::nn {

StepPrecision::StepPrecision(Module& model, Device device, const dist::Group& group)
    : model_(model),
      is_provisional_(group.max(model.has_automatic_precision() && has_fast_bf16(device) ? 0 : 1) == 0),
      current_(is_provisional_ ? Precision::bf16 : model.precision()) {}

void StepPrecision::settle_on(Precision precision) {
  current_ = precision;
  is_provisional_ = false;
}

// A check costs two forward passes, and an error falls ever more slowly, so the checks thin out: steps 1, 10, 20, 30,
// 40, 60, 80, 120, 160, 240, and then every 320th. The first step counts, since cae starts from a POD that may be good.
bool StepPrecision::is_check_due(Index step) const {
  const auto tens = static_cast<Index>(std::bit_floor(static_cast<std::size_t>(step) / 20));
  return is_provisional_ && (step == 1 || step % (10 * std::clamp<Index>(tens, 1, 32)) == 0);
}

// Comparing losses, not outputs, covers whatever the loss does to the rounding: derivatives and rollouts amplify it.
// Either sign counts, since weights that were trained in bf16 can come to rely on being rounded.
double StepPrecision::rounding_in(const std::function<double()>& loss) const {
  const double exact = loss();
  const Scope in_bf16 = apply();
  const double change = std::abs(loss() - exact);
  return change > 0 && std::isfinite(exact) ? change / std::abs(exact) : 0;
}

}  // namespace whorl::nn
