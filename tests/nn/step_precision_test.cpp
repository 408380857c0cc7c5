// Automatic precision in `fit`, on every device with fast bf16 and every route between ranks.
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::nn {
namespace {

using test::world;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr ConvOptions pointwise{.kernel = {1, 1, 1}};

/// Six samples of noise, in batches of four and two.
class Noise : public io::BatchSource {
 public:
  Noise(Device device, DType input_type, Index edge) {
    for (const Index samples : {4, 2}) {
      const Shape all{.n = samples, .h = edge, .w = edge, .c = 2};
      const Range mine = world().shard().part_of(samples);
      std::vector<float> values(all.with_samples(mine.count).size());
      for (Index i = 0; i < std::ssize(values); ++i)
        values[i] = static_cast<float>(Random(samples).normal(all.offset(mine.first, 0, 0, 0) + i));
      const Tensor fields = Tensor::from_values(all.with_samples(mine.count), values, device);
      batches_.push_back({.input = cast(fields, input_type),
                          .target = fields,
                          .global_samples = samples,
                          .global_values = all.size(),
                          .stable = true});
    }
  }

  Index batches_per_epoch() const override { return 2; }
  io::Batch batch(Index /*epoch*/, Index index) override { return batches_[index]; }

 private:
  std::vector<io::Batch> batches_;
};

/// Learns to give its input back through `width` channels: exactly with two or more, and only half of it with one.
struct Learner {
  Learner(Device device, Precision precision, Index width = 2, Index edge = 8)
      : model(Conv(2, width, pointwise), Conv(width, 2, pointwise)),
        sgd(model.initialize(device, {.precision = precision}), {.lr = 0.3F, .momentum = 0.3F}),
        data(device, field_type(precision, device), edge) {}

  Progress train(FitOptions options) {
    options.on_notice = [&](const std::string& text) { notices.push_back(text); };
    return fit(model, sgd, data, world(), options);
  }

  double mean_square_error() {
    const NoGradient no_gradient;
    double squares = 0;
    double values = 0;
    for (const Index index : {0, 1}) {
      const io::Batch batch = data.batch(0, index);
      squares += mse(model(batch.input), batch).item() * static_cast<double>(batch.global_values);
      values += static_cast<double>(batch.global_values);
    }
    return world().sum(squares / values);
  }

  std::vector<float> weights() const { return sgd.parameters().values().values(); }

  Sequential model;
  Sgd sgd;
  Noise data;
  std::vector<std::string> notices;  ///< On the root.
};

class AutomaticPrecision : public testing::TestWithParam<Device> {
 protected:
  AutomaticPrecision() { kernels::Tuner::instance().set_enabled(false); }

  test::TemporaryFolder folder;
};

std::vector<Device> devices_with_fast_bf16() {
  std::vector<Device> devices = test::rank_devices();
  std::erase_if(devices, [](Device device) { return !has_fast_bf16(device); });
  return devices;
}

INSTANTIATE_TEST_SUITE_P(, AutomaticPrecision, testing::ValuesIn(devices_with_fast_bf16()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(AutomaticPrecision);

TEST_P(AutomaticPrecision, GoesOnInFp32WhereBf16Stalls) {
  Learner rounded(GetParam(), Precision::bf16);
  rounded.train({.steps = 60});
  EXPECT_GT(std::sqrt(rounded.mean_square_error()), 1e-3);

  Learner automatic(GetParam(), Precision::automatic);
  std::vector<Precision> precisions;
  const auto note = [&](const Progress& progress) { precisions.push_back(progress.precision); };
  EXPECT_EQ(automatic.train({.steps = 60, .log_every = 1, .on_progress = note}).precision, Precision::fp32);
  EXPECT_LT(std::sqrt(automatic.mean_square_error()), 1e-5);
  if (!world().is_root()) return;
  const auto in_bf16 = std::ranges::count(precisions, Precision::bf16);
  EXPECT_GE(in_bf16, 9);
  EXPECT_THAT(automatic.notices, ElementsAre(HasSubstr("From step " + std::to_string(in_bf16 + 1) + " on")));
}

TEST_P(AutomaticPrecision, StaysInBf16WhereThatCostsNothingAndValidatesInFp32) {
  Learner rounded(GetParam(), Precision::bf16, /*width=*/1);
  rounded.train({.steps = 21});
  Learner automatic(GetParam(), Precision::automatic, /*width=*/1);
  const Progress progress = automatic.train({.steps = 21, .validation = &automatic.data, .restore_best = false});
  EXPECT_EQ(progress.precision, Precision::bf16);
  EXPECT_EQ(automatic.weights(), rounded.weights());

  Learner exact(GetParam(), Precision::fp32, /*width=*/1);
  exact.sgd.parameters().values().assign(automatic.weights());
  EXPECT_EQ(progress.validation_loss, exact.mean_square_error());
  EXPECT_EQ(automatic.mean_square_error(), exact.mean_square_error());
  EXPECT_NE(rounded.mean_square_error(), exact.mean_square_error());
}

TEST_P(AutomaticPrecision, ContinuesExactlyFromEitherSideOfEachCheck) {
  const FitOptions options{.steps = 32, .step = {.shard_optimizer = true}};
  Learner whole(GetParam(), Precision::automatic);
  ASSERT_EQ(whole.train(options).precision, Precision::fp32);

  std::size_t notices = 0;
  std::vector<float> weights;
  for (const double step : {1, 9, 10, 19, 20, 29, 30, 32}) {
    Learner part(GetParam(), Precision::automatic);
    FitOptions paused = options;
    paused.folder = folder / "run";
    paused.pause_at = step / 32;
    ASSERT_EQ(part.train(paused).step, step);
    notices += part.notices.size();
    weights = part.weights();
  }
  EXPECT_EQ(weights, whole.weights());
  EXPECT_EQ(notices, whole.notices.size());
}

TEST_P(AutomaticPrecision, KeepsARunInFp32ThatHasTakenStepsInIt) {
  Learner(GetParam(), Precision::fp32, /*width=*/1).train({.steps = 2, .folder = folder / "run"});
  Learner automatic(GetParam(), Precision::automatic, /*width=*/1);
  EXPECT_EQ(automatic.train({.steps = 4, .folder = folder / "run"}).precision, Precision::fp32);
}

TEST_P(AutomaticPrecision, RefusesRoundedBatches) {
  if (!GetParam().is_cuda()) GTEST_SKIP() << "the CPU has no such batches";
  Learner automatic(GetParam(), Precision::automatic);
  automatic.data = Noise(GetParam(), DType::bfloat16, 8);
  EXPECT_THAT(test::error_of([&] { automatic.train({.steps = 1}); }), HasSubstr("input_type"));
}

TEST_P(AutomaticPrecision, TakesMicroBatchesWhereAWholeBatchDoesNotFitInFp32) {
  if (!GetParam().is_cuda()) GTEST_SKIP() << "on the CPU, both take the same memory";
  Pool& pool = Pool::of(GetParam());
  const auto learner = [&](Precision precision) { return Learner(GetParam(), precision, /*width=*/64, /*edge=*/16); };
  const Index half = divide_up(divide_up(4, world().size()), 2);
  const auto peak_of = [&](Index micro_batch) {
    pool.reset_peak();
    learner(Precision::fp32).train({.steps = 1, .step = {.micro_batch = micro_batch}});
    return pool.usage().peak_in_use;
  };
  const std::size_t between = std::midpoint(peak_of(half), peak_of(0));
  // The second run has taken a step in fp32, so it cannot go back to bf16.
  for (const bool is_in_fp32 : {false, true}) {
    SCOPED_TRACE(is_in_fp32 ? "in fp32" : "in bf16");
    const auto options_for = [&](const std::string& name, Index micro_batch) {
      const std::filesystem::path run = folder / (name + std::to_string(static_cast<int>(is_in_fp32)));
      if (is_in_fp32) learner(Precision::fp32).train({.steps = 1, .folder = run});
      return FitOptions{.steps = 2, .step = {.micro_batch = micro_batch}, .folder = run};
    };
    std::vector<float> expected;
    {
      const FitOptions options = options_for("told", half);
      Learner told = learner(Precision::automatic);
      told.train(options);
      expected = told.weights();
    }
    const FitOptions options = options_for("automatic", 0);
    Learner automatic = learner(Precision::automatic);
    const std::size_t limit = pool.limit();
    pool.trim();
    if (world().is_root()) pool.set_limit(between);
    automatic.train(options);
    pool.set_limit(limit);
    EXPECT_EQ(automatic.weights(), expected);
    if (!world().is_root()) continue;
    EXPECT_THAT(automatic.notices, ElementsAre(HasSubstr(std::to_string(half) + ", so that it also fits")));
  }
}

TEST_P(AutomaticPrecision, WarnsAndStaysInBf16WhereOneSampleFitsOnlyInThatOnOneRank) {
  if (!GetParam().is_cuda()) GTEST_SKIP() << "on the CPU, both take the same memory";
  Pool& pool = Pool::of(GetParam());
  for (const bool sharded : {false, true}) {
    SCOPED_TRACE(sharded ? "sharded" : "not sharded");
    const FitOptions options{.steps = 2, .step = {.micro_batch = 1, .shard_optimizer = sharded}};
    const auto peak_of = [&](Precision precision) {
      pool.reset_peak();
      Learner(GetParam(), precision, /*width=*/64, /*edge=*/16).train({.steps = 1, .step = options.step});
      return pool.usage().peak_in_use;
    };
    const std::size_t between = std::midpoint(peak_of(Precision::bf16), peak_of(Precision::fp32));
    Learner automatic(GetParam(), Precision::automatic, /*width=*/64, /*edge=*/16);
    const std::size_t limit = pool.limit();
    pool.trim();
    if (world().is_root()) pool.set_limit(between);
    const Progress progress = automatic.train(options);
    pool.set_limit(limit);

    Learner rounded(GetParam(), Precision::bf16, /*width=*/64, /*edge=*/16);
    rounded.train(options);
    EXPECT_EQ(progress.precision, Precision::bf16);
    EXPECT_EQ(automatic.weights(), rounded.weights());
    if (!world().is_root()) continue;
    EXPECT_THAT(automatic.notices, ElementsAre(HasSubstr("does not fit in memory")));
  }
}

TEST_P(AutomaticPrecision, CanShardAgainAfterOneRankHadRoomForHalfOfAdamsState) {
  Conv model(256, 256, pointwise);
  Adam adam(model.initialize(GetParam()));
  const auto shard = [&] { adam.shard(dist::Communicator::create(world(), GetParam())); };
  shard();
  const Index values = adam.parameters().values().size();
  const std::size_t buffer = dist::aligned_part(world().shard(), values).count * sizeof(float);
  Pool& pool = Pool::of(GetParam());
  const std::size_t limit = pool.limit();
  pool.trim();
  const Pool::Usage before = pool.usage();
  {
    const DryRun dry_run;
    if (world().is_root()) {
      pool.set_limit(before.reserved + buffer * 3 / 2);
      EXPECT_THROW(adam.step(), OutOfMemory);
      pool.set_limit(limit);
      EXPECT_GE(pool.usage().in_use, before.in_use + buffer);
    } else {
      adam.step();
    }
  }
  fill(adam.parameters().gradients().buffer, 1);  // through which the state is gathered
  shard();
  const auto zeros = testing::AllOf(testing::SizeIs(values), testing::Each(0));
  const std::map<std::string, Tensor> state = adam.state();
  for (const char* name : {"mean", "mean_square"}) EXPECT_THAT(state.at(name).values(), zeros) << name;
}

}  // namespace
}  // namespace whorl::nn
