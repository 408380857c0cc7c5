#include <whorl/nn/optim/schedule.h>

#include <cmath>
#include <numbers>

namespace whorl::nn {

double Schedule::factor(Index steps_taken, double progress) const {
  const double ramp = steps_taken < warmup ? static_cast<double>(steps_taken + 1) / static_cast<double>(warmup) : 1;
  switch (decay) {
    case Decay::cosine: return ramp * (1 + std::cos(std::numbers::pi * progress)) / 2;
    case Decay::exponential: return ramp * std::pow(0.01, progress);
    case Decay::constant: break;
  }
  return ramp;
}

}  // namespace whorl::nn
