// A loss that is written as for one process gives the same steps however the work is spread, or is refused.
#include <gmock/gmock.h>
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/tests/nn/expected.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

namespace whorl::nn {
namespace {

/// The losses of some steps on batches of three, three and two samples, and then the weights.
struct OwnSteps {
  OwnSteps(
      Device device, const dist::Group& group, const StepOptions& options, Index steps = 3,
      const std::function<void(Index)>& before = [](Index) {}) {
    const test::TemporaryFolder folder;
    test::write_pattern_samples(folder / "data.h5", {3, 8, 8});
    const Sharing sharing(group, options.split_domain);
    io::Loader loader(io::Dataset({.paths = {folder / "data.h5"}}), device,
                      {.batch = 3, .shard = sharing.shard, .part = sharing.part});
    Sequential model{Linear(3, 4), gelu, Dropout(0.2F), Linear(4, 3)};
    Sgd sgd(model.initialize(device), {.lr = 0.1F});
    TrainingStep step(model, sgd, group, options);
    for (Index i = 0; i < steps; ++i) {
      before(i);
      io::Batch batch = loader.batch(i / 3, i % 3);
      batch.named["level"] = batch.input.sibling({.n = batch.input.shape().n});
      fill(batch.named["level"], static_cast<float>(i));
      numbers.push_back(static_cast<float>(group.sum(step(batch).item())));
      for (const auto& [name, share] : step.terms()) numbers.push_back(static_cast<float>(group.sum(share)));
    }
    std::ranges::copy(sgd.parameters().values().values(), std::back_inserter(numbers));
    replays = step.replays();
  }

  std::vector<float> numbers;
  Index replays = 0;
};

/// It needs no sum over the ranks before its end.
Loss sum_of_terms(Module& model, const io::Batch& batch) {
  const Tensor y = model(batch.input) + 0.1F * randn_like(batch.input) * batch.at("level");
  const Tensor weight = model.variables().front().second->value;
  const auto [ours, theirs] = chunk<2>(tanh(cat({y, batch.target}, Axis::n)), Axis::n);
  return {{"joined", mean(ours * theirs)},
          {"prior", mean(y * rand_like(y, {.n = y.shape().n, .c = 3}))},
          {"plain", mse(y, 0.5F * batch.target)},
          {"weighed", exp(-mean(weight)) * mean(abs(y)) / 2 + 3},
          {"sum", 1e-3F * sum(softmax(y) * y) + mean(square(batch.at("level")))},
          {"decay", sum(square(weight))}};
}

Loss function_of_the_batch(Module& model, const io::Batch& batch) {
  const Tensor y = model(batch.input);
  const Tensor centred = y - mean(y, {Axis::n, Axis::d, Axis::h, Axis::w});
  return sqrt(mse(centred, batch)) / var(batch.target) + amax(y) + tanh(mean(y)) + mse(mean(y), var(y));
}

class OwnLoss : public testing::TestWithParam<Device> {
 protected:
  OwnLoss() { kernels::Tuner::instance().set_enabled(false); }

  static void expect_as_on_one_rank(const StepOptions& options) {
    EXPECT_THAT(
        OwnSteps(GetParam(), test::world(), options).numbers,
        testing::Pointwise(testing::FloatNear(2e-5F), OwnSteps(Device::cpu(), {}, {.loss = options.loss}).numbers));
  }

  static bool captures() {
    return GetParam().is_cuda() && dist::comm_backend_for(test::world(), GetParam()) != dist::CommBackend::staged_mpi;
  }
};
INSTANTIATE_TEST_SUITE_P(, OwnLoss, testing::ValuesIn(test::rank_devices()));

TEST_P(OwnLoss, IsTheSameOnAnyRanksAndMicroBatchesAndPartsOfTheDomain) {
  expect_as_on_one_rank({.loss = sum_of_terms});
  expect_as_on_one_rank({.loss = sum_of_terms, .micro_batch = 1, .recompute = true});
  expect_as_on_one_rank({.loss = sum_of_terms, .split_domain = test::world().size()});
  expect_as_on_one_rank({.loss = function_of_the_batch});
  expect_as_on_one_rank({.loss = function_of_the_batch, .split_domain = test::world().size()});
}

TEST_P(OwnLoss, IsRefusedWhereItCannotBe) {
  const auto refusal = [](const dist::Group& group, const StepOptions& options) {
    return test::error_of([&] { OwnSteps(GetParam(), group, options); });
  };
  test::expect_words(refusal({}, {.loss = function_of_the_batch, .micro_batch = 1}), {"whole batch", "micro_batch"});
  const auto pooled_mean = [](Module& model, const io::Batch& batch) {
    return sum(average_pool(mean(model(batch.input), Axis::n), {1, 2, 2}));
  };
  test::expect_words(refusal({}, {.loss = pooled_mean, .micro_batch = 1}), {"nn::all_reduce"});
  const auto first_sample = [](Module& model, const io::Batch& batch) {
    return mean(narrow(model(batch.input), Axis::n, 0, 1));
  };
  test::expect_words(refusal({}, {.loss = first_sample, .micro_batch = 2}), {"narrow", "this rank's samples"});
  const auto samples_as_cells = [](Module& model, const io::Batch& batch) {
    const Tensor y = model(batch.input);
    return mean(var(reshape(y, {.w = y.shape().n, .c = y.size() / y.shape().n}), Axis::w));
  };
  test::expect_words(refusal({}, {.loss = samples_as_cells, .micro_batch = 2}), {"another axis than n"});
  const auto pairs = [](Module& model, const io::Batch& batch) {
    const Tensor y = mean(model(batch.input), space_axes);
    return mean(square(y - reshape(y, {.w = y.shape().n, .c = 3})));
  };
  test::expect_words(refusal({}, {.loss = pairs, .micro_batch = 2}), {"another axis than n"});
  const auto by_hand = [](Module& model, const io::Batch& batch) {
    return sum(model(Tensor::zeros(batch.input.shape(), batch.input.device())));
  };
  test::expect_words(refusal({}, {.loss = by_hand, .micro_batch = 2}), {"Batch::named"});
  if (test::world().size() == 1) return;
  const auto spatial_mean = [](Module& model, const io::Batch& batch) {
    return mean(square(mean(model(batch.input), space_axes)));
  };
  test::expect_words(refusal(test::world(), {.loss = spatial_mean, .split_domain = test::world().size()}),
                     {"mean", "split_domain"});
}

TEST_P(OwnLoss, DrawsFreshNoiseInEachReplay) {
  const OwnSteps replayed(GetParam(), test::world(), {.loss = sum_of_terms}, 8);
  EXPECT_EQ(replayed.numbers, OwnSteps(GetParam(), test::world(), {.loss = sum_of_terms, .capture = false}, 8).numbers);
  EXPECT_EQ(replayed.replays > 2, captures());
}

TEST_P(OwnLoss, SeesAHostValueThatChangesAfterTheCapture) {
  float beta = 0;
  const auto loss = [&](Module& model, const io::Batch& batch) { return beta * mean(square(model(batch.input))); };
  const auto anneal = [&](Index step) { beta = step < 6 ? 1 : 0.1F * static_cast<float>(step); };
  const OwnSteps captured(GetParam(), test::world(), {.loss = loss}, 9, anneal);
  EXPECT_EQ(captured.numbers, OwnSteps(GetParam(), test::world(), {.loss = loss, .capture = false}, 9, anneal).numbers);
  EXPECT_EQ(captured.replays > 0, captures());
}

TEST_P(OwnLoss, SeesACropThatMovesAfterTheCapture) {
  Index first = 0;
  const auto move = [&](Index step) { first = step < 6 ? 0 : 1; };
  for (const auto& cut : std::array<std::function<Tensor(const Tensor&)>, 2>{
           [&](const Tensor& y) { return crop(y, {0, 0, first}, {1, 8, 4}); },
           [&](const Tensor& y) { return take_channels(y, first, 1); }}) {
    const auto loss = [&](Module& model, const io::Batch& batch) { return mean(square(cut(model(batch.input)))); };
    EXPECT_EQ(OwnSteps(GetParam(), {}, {.loss = loss}, 8, move).numbers,
              OwnSteps(GetParam(), {}, {.loss = loss, .capture = false}, 8, move).numbers);
  }
}

TEST_P(OwnLoss, SeesATensorThatIsReplacedAfterTheCapture) {
  Tensor beta;
  const auto loss = [&](Module& model, const io::Batch& batch) { return mean(square(beta * model(batch.input))); };
  const auto anneal = [&](Index step) {
    if (step == 0 || step >= 6)
      beta = Tensor::from_values({}, std::array{1 + static_cast<float>(step) / 8}, GetParam());
  };
  const OwnSteps captured(GetParam(), test::world(), {.loss = loss}, 9, anneal);
  EXPECT_EQ(captured.numbers, OwnSteps(GetParam(), test::world(), {.loss = loss, .capture = false}, 9, anneal).numbers);
  EXPECT_EQ(captured.replays > 0, captures());
}

}  // namespace
}  // namespace whorl::nn
