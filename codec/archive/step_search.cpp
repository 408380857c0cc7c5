#include <whorl/codec/archive/step_search.h>

#include <algorithm>
#include <cmath>

namespace whorl::codec {

void StepSearch::learn(double vrmse) {
  const Point point{.step = step_, .vrmse = std::max(vrmse, 1e-300)};
  (vrmse <= limit_ ? below_ : above_) = point;
  double power = last_ ? std::log(point.vrmse / last_->vrmse) / std::log(point.step / last_->step) : NAN;
  power = std::isfinite(power) ? std::clamp(power, 0.2, 2.0) : 0.75;
  last_ = point;
  step_ *= std::clamp(std::pow(aim_ / point.vrmse, 1 / power), 1.0 / 8, 8.0);
  if (below_ && above_ && (step_ <= below_->step || step_ >= above_->step) && below_->vrmse < aim_)
    step_ = std::sqrt(below_->step * above_->step);
}

}  // namespace whorl::codec
