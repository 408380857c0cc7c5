// Gradients of known signal and variance, on any number of ranks.
#include <gmock/gmock.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

namespace whorl::nn {
namespace {

using test::world;

constexpr Index width = 256;
constexpr std::array<double, 2> means{0.5, 1};
constexpr std::array<double, 2> deviations{2, 0.5};

/// Two layers whose gradients are the two halves of a sample's channels.
struct Halves : Module {
  Tensor forward(const Tensor& x) override {
    return add(first(take_channels(x, 0, width)), second(take_channels(x, width, width)));
  }

  Conv& first = add_part("first", Conv(width, 1, {.kernel = {1, 1, 1}, .bias = false}));
  Conv& second = add_part("second", Conv(width, 1, {.kernel = {1, 1, 1}, .bias = false}));
};

io::Batch noisy_batch(Index step, Index samples, Shard shard, Device device) {
  const Range mine = shard.part_of(samples);
  std::vector<float> values;
  for (Index i = mine.first * 2 * width; i < mine.end() * 2 * width; ++i)
    values.push_back(static_cast<float>(means[i / width % 2] + deviations[i / width % 2] * Random(step).normal(i)));
  const Tensor input = Tensor::from_values({.n = mine.count, .c = 2 * width}, values, device);
  return {.input = input, .target = input, .global_samples = samples, .global_values = samples};
}

struct Measurement {
  std::vector<LayerNoise> layers;
  std::array<double, 2> last_moves{};  ///< Each layer's last step, over that of plain SGD.
};

Measurement measure(Device device, const dist::Group& group, Index samples, StepOptions options) {
  constexpr Index steps = 30;
  constexpr float rate = 0.125F;
  Halves model;
  VarianceSgd optimizer(model.initialize(device), {.lr = rate});
  options.loss = [](Module& module, const io::Batch& batch) {
    return scale(sum(module(batch.input)), 1 / static_cast<float>(batch.global_samples));
  };
  TrainingStep step(model, optimizer, group, options);
  std::vector<float> before;
  for (Index i = 0; i < steps; ++i) {
    before = optimizer.parameters().values().values();
    step(noisy_batch(i, samples, group.shard(), device));
  }
  Measurement result{.layers = optimizer.layers()};
  const std::vector<float> after = optimizer.parameters().values().values();
  const std::vector<float> last = noisy_batch(steps - 1, samples, {}, Device::cpu()).input.values();
  for (Index layer = 0; layer < 2; ++layer) {
    double moved = 0;
    double gradient = 0;
    for (Index i = layer * width; i < (layer + 1) * width; ++i) {
      moved += before[i] - after[i];
      for (Index sample = 0; sample < samples; ++sample) gradient += last[sample * 2 * width + i];
    }
    result.last_moves[layer] = moved / (rate * gradient / static_cast<double>(samples));
  }
  return result;
}

void expect_the_truth(const Measurement& found, Index samples) {
  ASSERT_THAT(found.layers, testing::ElementsAre(testing::Field(&LayerNoise::name, "first"),
                                                 testing::Field(&LayerNoise::name, "second")));
  for (std::size_t i = 0; i < 2; ++i) {
    const double signal = width * means[i] * means[i];
    const double variance = width * deviations[i] * deviations[i];
    EXPECT_NEAR(found.layers[i].signal / signal, 1, 0.15) << i;
    EXPECT_NEAR(found.layers[i].variance / variance, 1, 0.08) << i;
    EXPECT_NEAR(found.layers[i].share, signal / (signal + variance / static_cast<double>(samples)), 0.04) << i;
    EXPECT_NEAR(found.last_moves[i], found.layers[i].share, 1e-3) << i;
  }
  EXPECT_NEAR(noise_scale(found.layers).value_or(0), (4 + 0.25) / (0.25 + 1), 0.3);
}

// Seven samples fall unevenly on ranks and passes, and two leave some with none. One rank has only time to go by.
TEST(VarianceSgd, FindsAKnownSignalAndVariance) {
  for (const Device device : test::rank_devices()) {
    for (const auto& [samples, options] : std::vector<std::pair<Index, StepOptions>>{
             {7, {}}, {7, {.micro_batch = 2, .shard_optimizer = true}}, {2, {.micro_batch = 1}}}) {
      SCOPED_TRACE(to_string(device) + ", " + std::to_string(samples) + ", " + std::to_string(options.micro_batch));
      expect_the_truth(measure(device, world(), samples, options), samples);
    }
  }
}

TEST(VarianceSgd, EstimatesTheSameOverRanksAsOverMicroBatches) {
  const Measurement alone = measure(Device::cpu(), {}, 12, {.micro_batch = 2});
  const Measurement spread = measure(Device::cpu(), world(), 12, {.micro_batch = 2});
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_NEAR(spread.layers[i].variance / alone.layers[i].variance, 1, 1e-4);
    EXPECT_NEAR(spread.layers[i].share, alone.layers[i].share, 1e-4);
  }
}

}  // namespace
}  // namespace whorl::nn
