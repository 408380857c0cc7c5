// Whatever the task, the mask and the loss, a steady step on a GPU is a replay that waits for nothing.
#include <whorl/core/backend/activity.h>
#include <whorl/core/memory/pool.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/hdf5_files.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

#include <cmath>
#include <set>

namespace whorl::nn {
namespace {

using test::world;

struct Recipe {
  io::TaskSpec task;
  bool masked = false;
  bool has_flow_terms = false;
};

/// Three epochs of a full batch and a short one.
constexpr Index steps = 6;

class SteadyStep : public testing::TestWithParam<Device> {
 protected:
  SteadyStep() { kernels::Tuner::instance().set_enabled(false); }

  /// Five examples of waves. The mask differs from frame to frame.
  io::Dataset data_for(const Recipe& recipe) {
    const std::string file = folder / (std::to_string(files++) + ".h5");
    const Index frames = 4 + recipe.task.span();
    for (const char* name : {"u", "v"}) {
      std::vector<double> values = test::counting({frames, 6, 8}, *name);
      for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = recipe.masked && Random(*name).below(i, 4) == 0 ? NAN : std::sin(0.4 * values[i]);
      test::write_hdf5(file, name, {frames, 6, 8}, values);
    }
    // No target is near their mean. Its loss would start as the square of a sum that cancels, which bf16 blurs.
    std::vector<double> drag = test::counting({frames});
    for (double& value : drag) value *= value;
    test::write_hdf5(file, "drag", {frames}, drag);
    return io::Dataset({.paths = {file}, .fields = {"u", "v"}, .axes = "tyx", .mask_invalid = recipe.masked});
  }

  static io::LoaderOptions loading(const io::TaskSpec& task) {
    return {.batch = 3,
            .crop = Extent{1, 4, 6},
            .shuffle = false,
            .shard = world().shard(),
            .task = task,
            .sum_over_ranks = [](Index mine) { return static_cast<Index>(world().sum(static_cast<double>(mine))); }};
  }

  /// Returns each step's loss. On a GPU, it also counts what the steps did.
  std::vector<float> train(Recipe recipe, Device device, Precision precision) {
    const io::Dataset data = data_for(recipe);
    if (recipe.task.has_numeric_targets()) recipe.task = io::TaskSpec::regression(data, {"drag"});
    const auto model = Network::create(design_stack({"conv 4 silu", "conv out"}, recipe.task, 2, {1, 1, 4, 6, 2}));
    Sgd sgd(model->initialize(device, {.precision = precision}), {.lr = 0.05F});

    io::LoaderOptions options = loading(recipe.task);
    options.input_type = field_type(precision, device);
    FlowLossOptions terms{.gradient_weight = 0.5, .divergence_weight = 0.25, .geometry = io::Geometry::of(data)};
    if (recipe.has_flow_terms) {
      options.metric = io::AxisSet{};
      terms.penalty = FlowLoss(data, device, terms);
    }
    io::Loader loader(data, device, options);
    const auto loss = [&](Module& module, const io::Batch& batch) {
      return terms.penalty(unroll(module, batch), batch);
    };
    TrainingStep step(*model, sgd, world(), {.loss = loss, .count_on_device = true});

    const Tensor losses = Tensor::zeros({.c = steps}, device);
    std::set<Index> counts;
    Index waits = 0;
    std::size_t allocations = 0;
    for (Index i = 0; i < steps; ++i) {
      if (i == 2) waits = whorl::detail::activity().host_waits;
      if (i == 4) allocations = Pool::of(device).usage().system_allocations;
      const io::Batch batch = loader.batch(i / 2, i % 2);
      counts.insert(batch.global_values);
      copy(losses.alias({}, i), step(batch), device.stream());
    }
    if (device.is_cuda()) {
      EXPECT_EQ(step.captures(), 2);
      EXPECT_EQ(step.replays(), steps - 2);
      EXPECT_EQ(whorl::detail::activity().host_waits, waits);
      EXPECT_EQ(Pool::of(device).usage().system_allocations, allocations);
      EXPECT_EQ(counts.size() > 2, recipe.masked);
    }
    return losses.values();
  }

  void expect_steady(const Recipe& recipe) {
    const std::vector<float> expected = train(recipe, Device::cpu(), Precision::fp32);
    for (const auto& [precision, tolerance] : {std::pair{Precision::fp32, 1e-5}, {Precision::bf16, 2e-2}}) {
      if (precision == Precision::bf16 && !gpu_of(GetParam()).has_bfloat16()) continue;
      const std::vector<float> found = train(recipe, GetParam(), precision);
      for (Index i = 0; i < steps; ++i) EXPECT_NEAR(found[i], expected[i], tolerance * expected[i]) << "step " << i;
    }
  }

  test::TemporaryFolder folder;
  int files = 0;
};

/// Ranks that share a GPU capture nothing.
std::vector<Device> own_gpus() {
  std::vector<Device> all = test::rank_devices();
  std::erase_if(all, [](Device device) {
    return !device.is_cuda() || dist::comm_backend_for(world(), device) == dist::CommBackend::staged_mpi;
  });
  return all;
}

INSTANTIATE_TEST_SUITE_P(, SteadyStep, testing::ValuesIn(own_gpus()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SteadyStep);

TEST_P(SteadyStep, OfNextStep) { expect_steady({.task = {.in_time = true}}); }
TEST_P(SteadyStep, OfDefilter) { expect_steady({.task = {.sigma = 0.5}}); }
TEST_P(SteadyStep, OfRegress) { expect_steady({.task = {.data_sets = {"drag"}}}); }
TEST_P(SteadyStep, OfMaskedFlowLosses) { expect_steady({.masked = true, .has_flow_terms = true}); }
TEST_P(SteadyStep, OfAMaskedRollout) {
  expect_steady({.task = {.in_time = true, .history = 2, .horizon = 2}, .masked = true});
}

TEST_P(SteadyStep, TheDefaultLossSharesAGraphBetweenCountsAndAnotherStillGetsThem) {
  const io::Dataset data = data_for({.masked = true});
  const StepOptions own{.loss = [](Module& model, const io::Batch& batch) {
    const Tensor error = multiply(add(model(batch.input), scale(batch.target, -1)), batch.mask);
    return scale(sum(multiply(error, error)), 1 / static_cast<float>(batch.global_values));
  }};
  std::vector<std::vector<float>> losses;
  for (const StepOptions& options : {StepOptions(), own}) {
    Conv model(2, 2);
    Sgd sgd(model.initialize(GetParam()));
    TrainingStep step(model, sgd, world(), options);
    io::Loader loader(data, GetParam(), loading({}));
    losses.emplace_back();
    for (Index epoch = 0; epoch < 4; ++epoch) losses.back().push_back(step(loader.batch(epoch, 0)).item());
    if (losses.size() > 1) continue;
    EXPECT_EQ(step.replays(), 3);
  }
  EXPECT_THAT(losses[1], testing::Pointwise(testing::FloatNear(1e-5), losses[0]));
}

// Each of these tensors has the size of one of the graph's temporaries.
TEST_P(SteadyStep, TensorsThatTheLoopKeepsCauseNoNewCapture) {
  Sequential model{Conv(2, 2), relu, Conv(2, 2)};
  Sgd sgd(model.initialize(GetParam()));
  TrainingStep step(model, sgd, world());
  std::vector<Tensor> kept;
  for (Index i = 0; i < steps; ++i) {
    const Tensor x = Tensor::zeros({1, 1, 4, 4, 2}, GetParam());
    const io::Batch batch{.input = x, .target = x, .global_samples = world().size(), .global_values = x.size()};
    kept.insert(kept.end(), {x, scale(step(batch), 1), step.evaluate(batch)});
  }
  EXPECT_EQ(step.captures(), 1);
  EXPECT_EQ(step.replays(), steps - 1);
}

TEST_P(SteadyStep, AStepThatKeepsItsOwnTensorIsNotCapturedAgain) {
  Tensor latest;
  CapturedStep step(GetParam(), world(), [&](const io::Batch& batch) { return sum(latest = scale(batch.input, 2)); });
  for (Index i = 0; i < steps; ++i) {
    const auto value = static_cast<float>(i);
    EXPECT_EQ(step({.input = Tensor::from_values({}, std::array{value}, GetParam())}).item(), 2 * value);
    EXPECT_EQ(latest.item(), 2 * value);
  }
  EXPECT_EQ(step.captures(), 1);
}

TEST_P(SteadyStep, ReservesLittleMoreThanItsTensorsTakeAndStillFitsWhereThatIsAll) {
#ifdef WHORL_SANITIZED
  GTEST_SKIP() << "each block is an allocation of its own, for the sanitizer's sake";
#endif
  const Shape shape{8, 1, 128, 128, 3};
  const Tensor x = Tensor::empty(shape, GetParam());
  Pool& pool = Pool::of(GetParam());
  const auto dry_run = [&] {
    const auto model = Network::create(design_stack(unet_layers({}, 16, 2), {}, 2, shape));
    Adam adam(model->initialize(GetParam()));
    TrainingStep step(*model, adam, {});
    for (const Index samples : {6, 8, 6}) {
      const Tensor some = x.alias(shape.with_samples(samples));
      step.dry_run({.input = some, .target = some, .stable = true});
    }
    return pool.usage();
  };
  const Pool::Usage roomy = dry_run();
  EXPECT_LT(roomy.peak_reserved, roomy.peak_in_use / 10 * 13);

  const std::size_t limit = pool.limit();
  pool.set_limit(roomy.peak_in_use);
  EXPECT_NO_THROW(dry_run());
  pool.set_limit(limit);
}

// The emulator ends the process where NCCL would wait for ever.
TEST_P(SteadyStep, CommunicatorsOutliveTheGraphsThatCapturedThem) {
  const Tensor x = Tensor::zeros({2, 1, 4, 4, 2}, GetParam());
  const io::Batch batch{.input = x, .target = x, .global_samples = Index{2} * world().size(), .global_values = 1};
  Sequential model{Conv(2, 2), BatchNorm(2)};
  VarianceSgd optimizer(model.initialize(GetParam()));
  {
    TrainingStep step(model, optimizer, world(), {.shard_optimizer = true});
    for (int i = 0; i < 2; ++i) step(batch).item();
    EXPECT_EQ(step.captures(), 1);
    const TrainingStep replacing_the_optimizers(model, optimizer, world(), {.shard_optimizer = true});
  }

  auto ranks = dist::Communicator::create(world(), GetParam());
  CapturedStep step(GetParam(), world(), [&](const io::Batch& /*batch*/) {
    const Tensor one = x.sibling({});
    fill(one, 1);
    ranks->sum(one);
    return one;
  });
  for (int i = 0; i < 2; ++i) step(batch).item();
  step.set_checking(false);  // the check would call the function
  ranks.reset();
  EXPECT_EQ(step(batch).item(), world().size());
}

}  // namespace
}  // namespace whorl::nn
