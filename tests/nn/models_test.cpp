#include <whorl/core/memory/pool.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/fields.h>
#include <whorl/tests/support/files.h>
#include <whorl/whorl.h>

#include <cmath>

namespace whorl::nn {
namespace {

using test::error_of;
using testing::HasSubstr;

Index draw(Index least, Index most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

TEST(Models, HaveThePublishedParameterCounts) {
  const auto count = [](const char* name, int dimensions) {
    return Autoencoder::create(design_autoencoder(name, dimensions, {.c = 3}))->initialize(Device::cpu()).count();
  };
  EXPECT_EQ(count("ai4hpc", 2), 65856);
  EXPECT_EQ(count("aeflow", 3), 321000);
}

TEST(Models, RestoreFieldsOfAnySize) {
  test::check_property(
      [] {
        const std::string name = *rc::gen::elementOf(autoencoder_names());
        const int dimensions = name == "cae" ? static_cast<int>(draw(1, 3)) : 2 + static_cast<int>(name != "ai4hpc");
        const Extent size = each_axis(
            [&](int axis) { return axis < 3 - dimensions ? 1 : draw(axis == 2 ? 2 : 1, dimensions == 3 ? 9 : 17); });
        const Shape shape = Shape::of(draw(0, 2), size, draw(1, 3));
        const Architecture architecture = design_autoencoder(name, dimensions, shape, {.ratio = 1});
        const auto model = Autoencoder::create(architecture);
        model->initialize(Device::cpu());
        const Tensor latent = model->encode(Tensor::zeros(shape));
        RC_ASSERT(latent.shape() == architecture.latent_shape(shape));
        RC_ASSERT(model->decode(latent, size).shape() == shape);
      },
      24);
}

TEST(Models, CaeReachesTheRatioAndLittleMore) {
  for (const Shape field : {Shape{1, 1, 60, 114, 2}, Shape{1, 17, 17, 17, 3}, Shape{1, 32, 32, 32, 1}}) {
    for (const double ratio : {1, 4, 8, 16, 64, 200}) {
      const double reached =
          design_autoencoder("cae", field.d > 1 ? 3 : 2, field, {.ratio = ratio}).ratio(field.space());
      EXPECT_GE(reached, ratio);
      EXPECT_LE(reached, 1.2 * ratio) << to_string(field);
    }
  }
  EXPECT_THAT(error_of([] { design_autoencoder("cae", 2, {1, 1, 4, 4, 1}, {.ratio = 17}); }),
              HasSubstr("cae reaches 16"));
  EXPECT_THAT(error_of([] { design_autoencoder("aeflow", 2, {}); }), HasSubstr("needs 3 space axes"));
}

TEST(Module, RefusesVariablesThatAFileWouldLose) {
  struct TwoVariables : Module {
    TwoVariables(const std::string& second_name, int stored_axes) {
      declare("a", {.shape = {.c = 2}});
      declare(second_name, {.shape = {.w = 3, .c = 2}, .stored_axes = stored_axes});
    }
    Tensor forward(const Tensor& x) override { return x; }
  };
  EXPECT_EQ(TwoVariables("b", 3).initialize(Device::cpu()).count(), 8);
  EXPECT_THAT(error_of([] { TwoVariables("a", 3).initialize(Device::cpu()); }), HasSubstr("two variables named 'a'"));
  EXPECT_THAT(error_of([] { TwoVariables("b", 2).initialize(Device::cpu()); }), HasSubstr("stored with 2 axes"));
}

TEST(TrainingStep, TakesNoMoreMemoryAfterItsDryRunAndTheDryRunChangesNothing) {
  for (const Device device : test::devices()) {
    const Shape shape{2, 1, 8, 12, 3};
    const auto model = Autoencoder::create(design_autoencoder("ai4hpc", 2, shape));
    Adam adam(model->initialize(device), {.clip = 1});
    TrainingStep step(*model, adam, {}, {.capture = false});
    const Tensor x = Tensor::empty(shape, device);
    fill(x, 0.5F);
    const io::Batch batch{.input = x, .target = x, .global_samples = 2, .global_values = x.size()};
    const io::TensorFile before = export_weights(*model);

    step.dry_run(batch);
    EXPECT_TRUE(export_weights(*model) == before);
    const std::size_t allocations = Pool::of(device).usage().system_allocations;
    for (int i = 0; i < 3; ++i) step(batch);
    EXPECT_EQ(Pool::of(device).usage().system_allocations, allocations);
    EXPECT_FALSE(export_weights(*model) == before);
  }
}

TEST(Fit, RefusesValidationDataWithoutBatches) {
  struct Source : io::BatchSource {
    explicit Source(Index count) : count(count) {}
    Index batches_per_epoch() const override { return count; }
    io::Batch batch(Index /*epoch*/, Index /*index*/) override { return {}; }
    Index count;
  };
  Conv model(1, 1);
  Sgd sgd(model.initialize(Device::cpu()));
  Source some(1);
  Source none(0);
  EXPECT_THAT(error_of([&] { fit(model, sgd, some, {}, {.steps = 1, .validation = &none}); }),
              HasSubstr("validation data has no batches"));
}

TEST(Schedule, WarmsUpAndDecays) {
  const Schedule cosine{.decay = Schedule::Decay::cosine, .warmup = 4};
  EXPECT_DOUBLE_EQ(cosine.factor(0, 0), 0.25);
  EXPECT_DOUBLE_EQ(cosine.factor(50, 0.5), 0.5);
  EXPECT_DOUBLE_EQ(Schedule{.decay = Schedule::Decay::exponential}.factor(50, 0.5), 0.1);
  EXPECT_DOUBLE_EQ(Schedule{}.factor(0, 0.9), 1);
}

TEST(Assessment, MeasuresTheBaselinesThatItIsGiven) {
  const test::TemporaryFolder folder;
  const Shape shape{2, 1, 4, 6, 1};
  const io::Dataset data(
      test::write_fields(folder / "twos.h5", test::fields_of(shape, [](test::Place) { return 2; }), 2));
  const io::TaskSpec defilter{.sigma = 1};
  const TrainedModel model{.network = Network::create(design_stack({"conv out"}, defilter, 2, shape)),
                           .channels = data.channels()};
  model.network->initialize(Device::cpu());
  const auto fives = [](Index count) {
    return Baseline{"five", [count](const Extent&, const io::Box&, std::span<const float>) {
                      return std::vector<float>(count, 5);
                    }};
  };

  const std::vector<Method> methods =
      assess_fields(model, data, {fives(24), mean_field("mean", data, {})}, Device::cpu());
  ASSERT_EQ(methods.size(), 3);
  EXPECT_EQ(methods[1].name, "five");
  EXPECT_DOUBLE_EQ(methods[1].leads.at(0).overall.mse, 9);
  EXPECT_DOUBLE_EQ(methods[2].leads.at(0).overall.mse, 0);
  EXPECT_THAT(error_of([&] { assess_fields(model, data, {fives(23)}, Device::cpu()); }),
              HasSubstr("'five' gives 23 values"));
}

TEST(TrainedModel, ComesBackFromItsFileAndRefusesWhatItCannotRead) {
  const test::TemporaryFolder folder;
  const std::string file = folder / "model.safetensors";
  const TrainedModel model{
      .network = Autoencoder::create(design_autoencoder("cae", 2, {1, 1, 16, 16, 2}, {.ratio = 4})),
      .normalization = {.offset = {1e5 + 1.0 / 3, 0}, .scale = {0.1, 1}},
      .channels = {"p", "ü"},
      .reading = {.fields = {"p", "ü"}, .axes = "tyx", .slice = ":,2:"}};
  model.network->initialize(Device::cpu(), {.seed = 5});
  model.save(file);
  const TrainedModel loaded = TrainedModel::load(file);
  EXPECT_EQ(loaded.network->architecture(), model.network->architecture());
  EXPECT_EQ(loaded.normalization, model.normalization);
  EXPECT_EQ(loaded.reading, model.reading);
  EXPECT_EQ(loaded.fingerprint(), model.fingerprint());

  const io::TensorFile stored = io::read_safetensors(file);
  const auto error_with = [&](const std::string& key, const std::string& value) {
    io::TensorFile changed = stored;
    changed.metadata[key] = value;
    io::write_safetensors(file, changed);
    return error_of([&] { TrainedModel::load(file); });
  };
  EXPECT_THAT(error_with("architecture", "{"), HasSubstr("metadata that this Whorl cannot use"));
  EXPECT_THAT(error_with("normalization", R"({"offset": [0], "scale": [1]})"), HasSubstr("do not fit together"));
}

}  // namespace
}  // namespace whorl::nn
