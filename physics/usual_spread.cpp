#include <whorl/physics/usual_spread.h>

#include <algorithm>
#include <vector>

namespace whorl::physics {

SampleSpread SampleSpread::of(const io::Moments& values) {
  return {.std = values.std(), .peak = std::max(values.max - values.mean, values.mean - values.min)};
}

double usual_std(std::span<const SampleSpread> samples, const io::Moments& all) {
  if (!(all.max > all.min)) return 0;
  std::vector<double> stds;
  std::vector<double> spiked;
  for (const SampleSpread& sample : samples) (sample.peak > 10 * sample.std ? spiked : stds).push_back(sample.std);
  // Spikes in a few samples are faults, which would make all other samples look constant. In many, they are the flow.
  const bool are_faults = spiked.size() <= std::max<std::size_t>(stds.size() / 4, 1) &&
                          std::ranges::any_of(stds, [](double std) { return std > 0; });
  if (!are_faults) stds.insert(stds.end(), spiked.begin(), spiked.end());
  std::ranges::sort(stds);
  // Samples that are uniform but for float32's rounding can only be measured against the differences between them.
  if ((!are_faults || spiked.empty()) && stds.back() < 1e-6 * all.std()) return all.std();
  // Samples at rest have no say, however many they are. Nor have the highest tenth, which may hold outliers.
  const Index moving = stds.end() - std::ranges::lower_bound(stds, 1e-3 * stds.back());
  return stds[std::ssize(stds) - 1 - moving / 10];
}

}  // namespace whorl::physics
