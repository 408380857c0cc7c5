// Which runs `fit` continues, the lock on its folder, and the weights that it keeps.
#include <whorl/io/support/safetensors.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/hdf5_files.h>
#include <whorl/whorl.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

using test::error_of;
using testing::HasSubstr;

std::vector<float> wave(Index count, double phase) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>(std::sin(0.7 * static_cast<double>(i) + phase));
  return values;
}

/// A source of the user's own, with one batch. A stream moves its wave on with each batch.
struct Waves : io::BatchSource {
  explicit Waves(double phase = 0, double drift = 0, float gain = 1) : phase(phase), drift(drift), gain(gain) {}

  Index batches_per_epoch() const override { return 1; }
  io::Batch batch(Index /*epoch*/, Index /*index*/) override {
    ++taken;
    const Tensor x = Tensor::from_values({.n = samples, .h = 4, .w = 4}, wave(16 * samples, phase += drift));
    return {.input = x, .target = scale(x, gain), .global_samples = samples, .global_values = x.size()};
  }

  double phase;
  double drift;
  float gain;
  Index samples = 2;
  Index taken = 0;
};

class FitFolder : public testing::Test {
 protected:
  struct Program {
    double phase = 0;
    io::LoaderOptions loading{.batch = 2};
    Index hidden = 3;
    bool is_linear = false;
    bool uses_sgd = false;
    std::uint64_t seed = 0;
  };

  Progress run(const Program& program, FitOptions options, io::BatchSource* own = nullptr) {
    const std::filesystem::path file = folder / ("flow" + std::to_string(files_++) + ".h5");
    const std::vector<float> values = wave(96, program.phase);
    test::write_hdf5(file, "u", {6, 4, 4}, std::vector<double>(values.begin(), values.end()));
    io::Loader loader(io::Dataset({.paths = {file}, .axes = "tyx"}), {}, program.loading);
    Sequential model{Conv(1, program.hidden), [&](const Tensor& x) { return program.is_linear ? x : silu(x); },
                     Conv(program.hidden, 1)};
    const Parameters parameters = model.initialize({}, {.seed = program.seed});
    Adam adam(parameters, {.lr = 0.01F});
    Sgd sgd(parameters);
    options.folder = folder / "run";
    return fit(model, program.uses_sgd ? static_cast<Optimizer&>(sgd) : adam, own != nullptr ? *own : loader, {},
               options);
  }

  test::TemporaryFolder folder;

 private:
  int files_ = 0;
};

TEST_F(FitFolder, RefusesAnotherRunAndNamesTheDifference) {
  run({}, {.steps = 3});
  const std::string log = test::read_file(folder / "run/metrics.jsonl");
  const auto refusal = [&](const Program& program) { return error_of([&] { run(program, {.steps = 5}); }); };
  EXPECT_THAT(refusal({.phase = 1}), HasSubstr("on other data"));
  EXPECT_THAT(refusal({.loading = {.normalization = {.offset = {0}, .scale = {2}}}}), HasSubstr("normalisation"));
  EXPECT_THAT(refusal({.loading = {.task = {.in_time = true}}}), HasSubstr("autoencode, not next-step"));
  EXPECT_THAT(refusal({.loading = {.seed = 4}}), HasSubstr("loader has the seed 0, not 4"));
  EXPECT_THAT(refusal({.hidden = 4}), HasSubstr("of another model"));
  EXPECT_THAT(refusal({.is_linear = true}), HasSubstr("computes something else"));
  EXPECT_THAT(refusal({.uses_sgd = true}), HasSubstr("Adam, not Sgd"));
  EXPECT_THAT(refusal({.seed = 7}), HasSubstr("model has the seed 0, not 7"));
  EXPECT_EQ(test::read_file(folder / "run/metrics.jsonl"), log);

  EXPECT_EQ(run({.loading = {.batch = 3}}, {.steps = 5}).step, 5);
  EXPECT_THAT(test::read_file(folder / "run/metrics.jsonl"), testing::StartsWith(log));
  EXPECT_EQ(run({.phase = 1}, {.steps = 2, .restart = true}).step, 2);
}

TEST_F(FitFolder, RecognisesASourceOfTheUsersOwnByItsFirstBatch) {
  Waves first;
  run({}, {.steps = 3}, &first);
  EXPECT_EQ(first.taken, 3);
  first.samples = 3;
  EXPECT_EQ(run({}, {.steps = 4}, &first).step, 4);
  for (Waves other : {Waves(1), Waves(0, 0, 2)})
    EXPECT_THAT(error_of([&] { run({}, {.steps = 5}, &other); }), HasSubstr("first batch differs"));
  EXPECT_THAT(error_of([&] { run({}, {.steps = 5}); }), HasSubstr("another kind of source"));
}

TEST_F(FitFolder, ContinuesAStream) {
  Waves stream(0, 0.1);
  run({}, {.steps = 2}, &stream);
  EXPECT_EQ(run({}, {.steps = 4}, &stream).step, 4);
}

TEST_F(FitFolder, RecognisesARunWithoutAnIdentityByItsFirstLoss) {
  run({}, {.steps = 3});
  const std::filesystem::path path = folder / "run/checkpoint-0000000003.safetensors";
  io::TensorFile checkpoint = io::read_safetensors(path);
  std::erase_if(checkpoint.metadata, [](const auto& entry) {
    return entry.first != "step" && entry.first != "epochs" && entry.first != "seconds";
  });
  io::write_safetensors(path, checkpoint);
  EXPECT_THAT(error_of([&] { run({.phase = 1}, {.steps = 5}); }), HasSubstr("whose first step had the loss"));
  EXPECT_EQ(run({}, {.steps = 5}).step, 5);
  EXPECT_THAT(error_of([&] { run({.phase = 1}, {.steps = 7}); }), HasSubstr("on other data"));
}

TEST_F(FitFolder, KeepsASecondFitOut) {
  std::string refusal;
  run({}, {.steps = 1, .on_progress = [&](const Progress&) { refusal = error_of([&] { run({}, {.steps = 2}); }); }});
  EXPECT_THAT(refusal, HasSubstr("Another job"));
  EXPECT_EQ(run({}, {.steps = 2}).step, 2);
}

TEST(Fit, LeavesTheModelWithItsBestWeightsUnlessToldOtherwise) {
  // The one weight rises from 0 towards 2, and passes the 1 that validation wants: 0.2, 0.38, ... 0.94, 1.04, 1.14.
  for (const bool restores : {true, false}) {
    Waves training(0, 0, 2);
    Waves validation;
    Conv model(1, 1, {.kernel = {1, 1, 1}, .bias = false});
    Sgd sgd(model.initialize({}), {.lr = 0.1F, .momentum = 0});
    const Variable& weight = *model.variables().front().second;
    weight.assign(std::vector<float>{0});
    const Progress progress =
        fit(model, sgd, training, {}, {.steps = 20, .validation = &validation, .restore_best = restores});
    EXPECT_EQ(progress.best_step, 7);
    EXPECT_NEAR(weight.value.values()[0], restores ? 1.04 : 1.76, 0.02);
  }
}

}  // namespace
}  // namespace whorl::nn
