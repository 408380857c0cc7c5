#include <whorl/physics/dmd.h>
#include <whorl/physics/patches.h>

namespace whorl::physics {

Dmd Dmd::fit(Rows before, Rows after, Index rank) {
  Dmd dmd{.mean = remove_mean(before), .modes = leading_modes(before, rank)};
  if (dmd.modes.count() == 0) return dmd;
  for (Index row = 0; row < after.count(); ++row)
    std::ranges::transform(after[row], dmd.mean, after[row].begin(), std::minus());
  Rows later = project(after, dmd.modes);
  dmd.offset = remove_mean(later);
  dmd.step = ridge_regressions(project(before, dmd.modes), later, std::array{1e-6}).front();
  return dmd;
}

std::vector<float> Dmd::predict(std::span<const float> frame, Index steps) const {
  if (modes.count() == 0) return mean;
  Rows state{.length = modes.length, .values = mean};
  std::ranges::transform(frame, mean, state.values.begin(), std::minus());
  state = project(state, modes);
  while (steps-- > 0) {
    state = expand(state, step);
    std::ranges::transform(state.values, offset, state.values.begin(), std::plus());
  }
  std::vector<float> values = expand(state, modes).values;
  std::ranges::transform(values, mean, values.begin(), std::plus());
  return values;
}

}  // namespace whorl::physics
