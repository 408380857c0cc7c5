// The step as a graph, on every route between GPUs.
#include <whorl/core/backend/activity.h>
#include <whorl/core/memory/pool.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/nn/train/kernel_choices.h>
#include <whorl/tests/nn/expected.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

#include <cstdlib>

namespace whorl::nn {
namespace {

using test::world;

Precision narrowest_precision(Device gpu) { return can_run(Precision::bf16, gpu) ? Precision::bf16 : Precision::fp32; }

/// A small model with norms, and eight samples in batches of three, three and two.
struct Trainer {
  Trainer(Device device, Precision precision, const StepOptions& options)
      : parameters(model.initialize(device, {.precision = precision})),
        adam(parameters, {.clip = 0.1F}),
        step(model, adam, world(), options),
        loader(samples(), device,
               {.batch = 3,
                .crop = Extent{1, 6, 8},
                .shard = Sharing(world(), options.split_domain).shard,
                .part = Sharing(world(), options.split_domain).part,
                .input_type = field_type(precision, device)}) {}

  io::Dataset samples() const {
    test::write_pattern_samples(folder / "data.h5", {3, 8, 8});
    return io::Dataset({.paths = {folder / "data.h5"}});
  }

  Tensor take_step(bool stable = true) {
    adam.set_learning_rate(0.01F / static_cast<float>(steps + 1));
    io::Batch batch = loader.batch(steps / 3, steps % 3);
    batch.stable = stable;
    ++steps;
    return step(batch);
  }

  test::TemporaryFolder folder;
  Sequential model{Conv(3, 8), BatchNorm(8), relu, Conv(8, 3)};
  Parameters parameters;
  Adam adam;
  TrainingStep step;
  io::Loader loader;
  Index steps = 0;
};

class Capture : public testing::TestWithParam<Device> {
 protected:
  Capture() { kernels::Tuner::instance().set_enabled(false); }

  static bool is_possible() { return dist::comm_backend_for(world(), GetParam()) != dist::CommBackend::staged_mpi; }

  /// `between` runs after each step. Returns how many steps were replays.
  static Index expect_same_as_eager(Precision precision, StepOptions options, bool stable,
                                    const std::function<void()>& between) {
    std::vector<std::vector<float>> losses(2);
    std::vector<io::TensorFile> weights;
    Index replays = 0;
    for (const bool capture : {false, true}) {
      options.capture = capture;
      Trainer trainer(GetParam(), precision, options);
      while (trainer.steps < 9) {
        losses[weights.size()].push_back(trainer.take_step(stable).item());
        between();
      }
      weights.push_back(export_weights(trainer.model));
      replays = trainer.step.replays();
      if (precision != Precision::bf16) continue;
      EXPECT_EQ(trainer.parameters.rounded().values(), cast(trainer.parameters.values(), DType::bfloat16).values());
    }
    EXPECT_EQ(losses[0], losses[1]);
    EXPECT_TRUE(weights[0] == weights[1]);
    return replays;
  }
};

std::vector<Device> rank_gpus() {
  std::vector<Device> all = test::rank_devices();
  all.erase(all.begin());
  return all;
}

INSTANTIATE_TEST_SUITE_P(, Capture, testing::ValuesIn(rank_gpus()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Capture);

TEST_P(Capture, ReplaysGiveTheBitsOfEagerStepsWhileTheRateChanges) {
  const Index expected = is_possible() ? 7 : 0;  // all but the first batch of each size
  EXPECT_EQ(expect_same_as_eager(narrowest_precision(GetParam()), {.reduce = {dist::Algorithm::ring}}, true, [] {}),
            expected);
  EXPECT_EQ(expect_same_as_eager(Precision::fp32, {.reduce = {dist::Algorithm::library}}, false, [] {}), expected);
}

TEST_P(Capture, HoldsHalosPassesAndShardsToo) {
  const StepOptions spread{.reduce = {.bfloat16_wire = true},
                           .micro_batch = 2,
                           .split_domain = world().size(),
                           .recompute = true,
                           .shard_optimizer = true};
  EXPECT_EQ(expect_same_as_eager(narrowest_precision(GetParam()), spread, true, [] {}), is_possible() ? 7 : 0);
}

TEST_P(Capture, CapturesAgainWhenOneRankTakesOrFreesItsMemory) {
  std::vector<Tensor> kept;
  expect_same_as_eager(Precision::fp32, {}, true, [&] {
    if (!world().is_root()) return;
    if (kept.size() % 2 == 1) Pool::of(GetParam()).trim();
    kept.push_back(Tensor::zeros({Shard{0, world().size()}.part_of(3).count, 1, 6, 8, 8}, GetParam()));
  });
  for (const Tensor& tensor : kept) EXPECT_THAT(tensor.values(), testing::Each(0));
}

TEST_P(Capture, LeavesAStepThatWaitsEager) {
  const StepOptions options{.loss = [](Module& model, const io::Batch& batch) {
    batch.input.device().stream().synchronize();
    return mse(model(batch.input), batch);
  }};
  EXPECT_EQ(expect_same_as_eager(Precision::fp32, options, true, [] {}), 0);
}

TEST_P(Capture, ASteadyStepNeitherAllocatesNorWaits) {
  Trainer trainer(GetParam(), narrowest_precision(GetParam()), {});
  for (Index epoch = 0; epoch < 12; ++epoch) {  // until each rank has met every sample
    for (Index index = 0; index < 3; ++index) trainer.loader.batch(epoch, index);
  }
  while (trainer.steps < 9) trainer.take_step();
  const std::size_t allocations = Pool::of(GetParam()).usage().system_allocations;
  const whorl::detail::Activity before = whorl::detail::activity();
  while (trainer.steps < 15) trainer.take_step();
  EXPECT_EQ(Pool::of(GetParam()).usage().system_allocations, allocations);
  if (!is_possible()) return;
  EXPECT_EQ(whorl::detail::activity().host_waits, before.host_waits);
  EXPECT_LE(whorl::detail::activity().launches - before.launches, 6 * 3);  // the rate, the batch and the graph
}

TEST_P(Capture, RanksShareTheirChoicesAndARunPinsThem) {
  kernels::Tuner& tuner = kernels::Tuner::instance();
  const test::TemporaryFolder folder;
  setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1);
  const auto train = [&](const dist::Group& group, const std::string& run, Index steps) {
    tuner.forget();
    tuner.set_enabled(true);
    const Index trials = tuner.trials();
    test::write_pattern_samples(folder / (run + std::to_string(steps) + ".h5"), {1, 4, 4});
    io::Loader loader(io::Dataset({.paths = {folder / (run + std::to_string(steps) + ".h5")}}), GetParam(),
                      {.batch = group.size(), .shard = group.shard()});
    Conv model(1, 1);
    Sgd sgd(model.initialize(GetParam()));
    fit(model, sgd, loader, group, {.steps = steps, .folder = folder / run});
    return tuner.trials() - trials;
  };
  EXPECT_GT(world().sum(static_cast<double>(train(world(), "together", 1))), 0);
  EXPECT_THAT(world().all_gather(kernel_choices()), testing::Each(kernel_choices()));

  std::filesystem::remove_all(folder / "cache");
  EXPECT_GT(train({}, "first", 1), 0);
  const std::string choices = kernel_choices();
  EXPECT_EQ(train({}, "cached", 1), 0);
  std::filesystem::remove_all(folder / "cache");
  EXPECT_EQ(train({}, "first", 2), 0);
  EXPECT_EQ(kernel_choices(), choices);
}

}  // namespace
}  // namespace whorl::nn
