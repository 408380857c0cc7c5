#include <gtest/gtest.h>
#include <whorl/tests/nn/expected.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/hdf5_files.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::test {
namespace {

const std::map<std::string, io::StoredTensor>& expected() {
  static const io::TensorFile file = io::read_safetensors(source_folder() / "tests/nn/expected.safetensors");
  return file.tensors;
}

/// Squared lengths, estimated for all of a tensor from the values that were kept.
struct Distance {
  double error = 0;
  double length = 0;
};

Distance distance(std::span<const float> all, std::span<const float> kept) {
  const double weight = static_cast<double>(all.size()) / static_cast<double>(kept.size());
  Distance result;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    result.error += weight * std::pow(all[i * 7919 % all.size()] - kept[i], 2);
    result.length += weight * std::pow(kept[i], 2);
  }
  return result;
}

bool is_running_statistic(const std::string& name) { return name.find("running_") != std::string::npos; }

}  // namespace

std::vector<double> pattern(std::uint64_t stream, Index count) {
  std::vector<double> values(count);
  for (Index i = 0; i < count; ++i) {
    std::uint64_t x = (i + (stream << 32U)) * 0x9E3779B97F4A7C15U;
    x = (x ^ (x >> 31U)) * 0xBF58476D1CE4E5B9U;
    values[i] = static_cast<double>(x >> 40U) / 0x1p23 - 1;
  }
  return values;
}

void write_pattern_samples(const std::filesystem::path& file, std::vector<Index> sample_shape) {
  const std::string axes = sample_shape.size() == 3 ? "ncyx" : "nczyx";
  sample_shape.insert(sample_shape.begin(), 8);
  const Index count = std::accumulate(sample_shape.begin(), sample_shape.end(), Index{1}, std::multiplies());
  write_hdf5(file, "fields", sample_shape, pattern(0, count), {.axes = axes});
}

io::TensorFile with_pattern_weights(io::TensorFile weights) {
  std::uint64_t stream = 0;
  for (auto& [name, tensor] : weights.tensors) {
    const Index size = std::ssize(tensor.values);
    double factor = 0.1;
    double centre = name.ends_with("weight") || name.ends_with("running_var") ? 1 : 0;
    if (tensor.shape.size() > 1) {
      double gain = tensor.shape.back() == 5 ? 4.75 : 1;
      if (name.find("trunk") != std::string::npos) gain = 0.3;
      factor = gain * std::sqrt(3 * static_cast<double>(tensor.shape[0]) / static_cast<double>(size));
      centre = 0;
    }
    std::ranges::transform(pattern(++stream, size), tensor.values.begin(),
                           [&](double value) { return static_cast<float>(value * factor + centre); });
  }
  return weights;
}

void expect_pytorchs_training(const std::string& name, std::span<const float> losses, const io::TensorFile& before,
                              const io::TensorFile& after) {
  const std::vector<float>& their_losses = expected().at(name + "/losses").values;
  ASSERT_EQ(losses.size(), their_losses.size());
  for (std::size_t i = 0; i < losses.size(); ++i) EXPECT_NEAR(losses[i], their_losses[i], 1e-3 * their_losses[i]);

  const std::string prefix = name + "/update/";
  ASSERT_EQ(after.tensors.size(),
            std::ranges::count_if(expected(), [&](const auto& entry) { return entry.first.starts_with(prefix); }));
  std::map<std::string, Distance> distances;
  Distance whole;
  for (const auto& [key, tensor] : after.tensors) {
    std::vector<float> update = tensor.values;
    std::ranges::transform(update, before.tensors.at(key).values, update.begin(), std::minus());
    const Distance own = distances[key] = distance(update, expected().at(prefix + key).values);
    if (is_running_statistic(key)) continue;  // they move so far that they would hide the rest
    whole.error += own.error;
    whole.length += own.length;
  }
  EXPECT_LE(std::sqrt(whole.error / whole.length), 1e-3);
  for (const auto& [key, own] : distances) {
    EXPECT_LE(std::sqrt(own.error), 1e-2 * std::sqrt(own.length) + 1e-6 * std::sqrt(whole.length)) << key;
  }
}

float expected_number(const std::string& name) { return expected().at(name).values.at(0); }

void expect_pytorchs_inference(const std::string& name, std::span<const float> output) {
  const Distance found = distance(output, expected().at(name + "/inference").values);
  EXPECT_LE(std::sqrt(found.error / found.length), 1e-3);
}

}  // namespace whorl::test
