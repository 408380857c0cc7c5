// An optimiser of the user's own reaches the step, the logs and the checkpoints through the hooks of `Optimizer`.
#include <gmock/gmock.h>
#include <whorl/nn/train/event_log.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/files.h>
#include <whorl/whorl.h>

namespace whorl::nn {
namespace {

using testing::HasSubstr;

/// Counts its steps in a tensor, and notes the hooks that are called.
class CountingSgd : public Sgd {
 public:
  using Sgd::Sgd;

  std::vector<Metric> metrics(double learning_rate) const override {
    return {{.name = "count", .value = count_.item()},
            {.name = "unknown"},
            {.name = "doubled", .layer = "head", .value = 2 * learning_rate}};
  }
  std::map<std::string, Tensor> extra_state() const override { return {{"count", count_}}; }

  void on_attach(const dist::Group& /*group*/) override { calls += "attach "; }
  void on_detach() override { calls += "detach"; }
  void on_step_begin(Index samples, Index micro_batches) override {
    calls += "step:" + std::to_string(samples) + "/" + std::to_string(micro_batches) + " ";
  }
  void on_micro_batch(Index samples) override { calls += "micro:" + std::to_string(samples) + " "; }

  std::string calls;

 protected:
  void before_clipping(const Slice& /*slice*/) override {
    calls += "summed ";
    copy(count_, add(count_, one_), count_.device().stream());
  }

 private:
  Tensor count_ = Tensor::zeros({});
  Tensor one_ = Tensor::from_values({}, std::vector<float>{1});
};

struct FourSamples : io::BatchSource {
  Index batches_per_epoch() const override { return 1; }
  io::Batch batch(Index /*epoch*/, Index /*index*/) override {
    const Tensor x = Tensor::from_values({.n = 4}, std::vector<float>{1, -1, 0.5F, 0});
    return {.input = x, .target = x, .global_samples = 4, .global_values = 4};
  }
};

TEST(Optimizer, SeesEachMicroBatchOfAStep) {
  Conv model(1, 1);
  CountingSgd optimizer(model.initialize(Device::cpu()));
  TrainingStep(model, optimizer, {}, {.micro_batch = 2})(FourSamples().batch(0, 0));
  EXPECT_EQ(optimizer.calls, "attach step:4/2 micro:2 micro:2 summed detach");
}

TEST(Muon, MovesAMatrixAlikeInAllDirectionsAndABiasAsAdamDoes) {
  constexpr Index side = 8;
  constexpr float rate = 0.01F;
  // The gradient is diagonal, with entries that differ eightfold.
  std::vector<float> identity(side * side);
  std::vector<float> scaled(side * side);
  for (Index i = 0; i < side; ++i) std::tie(identity[i * (side + 1)], scaled[i * (side + 1)]) = std::pair(1, i + 1);
  for (const Device device : test::devices()) {
    Linear layer(side, side, {.gain = 0});
    Muon muon(layer.initialize(device), {.lr = rate});
    const Shape shape{.n = side, .c = side};
    TrainingStep(layer, muon, {})({.input = Tensor::from_values(shape, identity, device),
                                   .target = Tensor::from_values(shape, scaled, device),
                                   .global_samples = side,
                                   .global_values = side * side});
    const io::TensorFile moved = export_weights(layer);
    const float size = rate * 0.2F * std::sqrt(static_cast<float>(side));
    for (Index i = 0; i < side * side; ++i)
      EXPECT_NEAR(moved.tensors.at("weight").values[i], size * identity[i], 0.33F * size * identity[i] + 1e-7F);
    EXPECT_THAT(moved.tensors.at("bias").values, testing::Each(testing::FloatNear(rate, 1e-5F)));
  }
}

TEST(Optimizer, HasItsMetricsLoggedAndItsExtraStateResumed) {
  const test::TemporaryFolder folder;
  for (const Index steps : {2, 5}) {
    Conv model(1, 1);
    CountingSgd optimizer(model.initialize(Device::cpu()), {.lr = 0.25F});
    FourSamples data;
    const Progress progress = fit(model, optimizer, data, {}, {.steps = steps, .folder = folder.path()});
    EXPECT_EQ(progress.metrics.at(0).value, std::optional<double>(steps));
  }
  EXPECT_THAT(test::read_file(folder / "metrics.jsonl"),
              testing::EndsWith(R"(, "count": 5.0, "unknown": null, "layers": {"head":{"doubled":0.5}}})"
                                "\n"));
  const std::string events = test::read_file(folder / "events.out.tfevents.whorl");
  EXPECT_THAT(events, HasSubstr("doubled/head"));
  EXPECT_THAT(events, testing::Not(HasSubstr("unknown")));
  EXPECT_TRUE(io::read_safetensors(folder / "checkpoint-0000000005.safetensors").tensors.contains("optimizer.count"));
}

TEST(EventLog, KeepsAStoredRunsEventsUpToTheStepOrTheFirstDamage) {
  const std::string name = "events.out.tfevents.whorl";
  const std::string stored = test::read_file(test::source_folder() / "tests/files/version_1/run" / name);
  const auto kept_of = [&](const std::string& bytes, Index step) {
    const test::TemporaryFolder folder;
    test::write_file(folder / name, bytes);
    const EventLog log(folder.path(), step);
    return test::read_file(folder / name);
  };
  EXPECT_EQ(kept_of(stored, 10), stored);
  const std::string nine_steps = kept_of(stored, 9);
  EXPECT_LT(nine_steps.size(), stored.size());
  EXPECT_GT(nine_steps.size(), kept_of(stored, 8).size());

  std::string damaged = stored;
  ++damaged[nine_steps.size() + 20];
  EXPECT_EQ(kept_of(damaged, 10), nine_steps);
}

}  // namespace
}  // namespace whorl::nn
