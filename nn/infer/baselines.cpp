#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/baselines.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace whorl::nn {
namespace {

std::vector<float> mean_of_samples(const io::Dataset& data, const Extent& field, const io::Box& box,
                                   const io::Normalization& normalization) {
  std::vector<float> values(volume(box.size) * data.channels().size());
  std::vector<double> sums(values.size());
  std::vector<float> counts(values.size());
  const Index samples = io::samples_worth_measuring(data);
  for (Index i = 0; i < samples; ++i) {
    const Index sample = io::stratified_sample(data.size(), i, samples);
    if (data.extent(sample) != field) continue;
    data.read(sample, box, normalization, values.data());
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (std::isnan(values[at])) continue;
      sums[at] += values[at];
      counts[at] += 1;
    }
  }
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<float>(sums[at] / std::max(counts[at], 1.0F));
  return values;
}

}  // namespace

Baseline unchanged_input(std::string name) {
  return {std::move(name), [](const Extent& /*field*/, const io::Box& /*box*/, std::span<const float> last_frame) {
            std::vector<float> guess(last_frame.begin(), last_frame.end());
            std::ranges::replace_if(guess, [](float value) { return std::isnan(value); }, 0);
            return guess;
          }};
}

Baseline mean_field(std::string name, const io::Dataset& data, const io::Normalization& normalization) {
  // Means are kept for the next frame until they hold so many values. Further ones are computed anew each time.
  constexpr Index most_kept_values = Index{1} << 25;
  using Means = std::map<std::array<Extent, 3>, std::vector<float>>;
  return {std::move(name), [data, normalization, means = Means(), kept = Index{0}](
                               const Extent& field, const io::Box& box, std::span<const float> /*last_frame*/) mutable {
            const std::array key{field, box.origin, box.size};
            if (const auto found = means.find(key); found != means.end()) return found->second;
            std::vector<float> mean = mean_of_samples(data, field, box, normalization);
            kept += std::ssize(mean);
            if (kept <= most_kept_values) means[key] = mean;
            return mean;
          }};
}

}  // namespace whorl::nn
