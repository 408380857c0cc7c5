#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/baselines.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace whorl::nn {
namespace {

std::vector<float> mean_of_samples(const io::Dataset& data, const Shape& shape,
                                   const io::Normalization& normalization) {
  std::vector<float> values(shape.size());
  std::vector<double> sums(shape.size());
  std::vector<double> counts(shape.size());
  const Index samples = io::samples_worth_measuring(data);
  for (Index i = 0; i < samples; ++i) {
    const Index sample = io::stratified_sample(data.size(), i, samples);
    if (data.extent(sample) != shape.space()) continue;
    data.read(sample, {.size = shape.space()}, normalization, values.data());
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (std::isnan(values[at])) continue;
      sums[at] += values[at];
      counts[at] += 1;
    }
  }
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<float>(sums[at] / std::max(counts[at], 1.0));
  return values;
}

}  // namespace

Baseline unchanged_input(std::string name) {
  return {std::move(name), [](const Shape& /*shape*/, const std::vector<float>& last_frame) {
            std::vector<float> guess = last_frame;
            std::ranges::replace_if(guess, [](float value) { return std::isnan(value); }, 0);
            return guess;
          }};
}

Baseline mean_field(std::string name, const io::Dataset& data, const io::Normalization& normalization) {
  using MeansBySize = std::map<Extent, std::vector<float>>;
  return {std::move(name), [data, normalization, means = MeansBySize()](
                               const Shape& shape, const std::vector<float>& /*last_frame*/) mutable {
            if (!means.contains(shape.space())) means[shape.space()] = mean_of_samples(data, shape, normalization);
            return means[shape.space()];
          }};
}

}  // namespace whorl::nn
