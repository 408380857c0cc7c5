// However a step is spread over ranks, passes and memory, it makes the update of one rank alone.
#include <whorl/kernels/tuning/tuner.h>
#include <whorl/nn/modules/replicas.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/tests/support/hdf5_files.h>
#include <whorl/tests/support/ranks.h>
#include <whorl/whorl.h>

#include <numbers>
#include <numeric>

namespace whorl::nn {
namespace {

using test::world;
using ModelMaker = std::function<std::unique_ptr<Module>()>;
using OptimizerMaker = std::function<std::unique_ptr<Optimizer>(const Parameters&)>;

std::unique_ptr<Optimizer> sgd(const Parameters& parameters) {
  return std::make_unique<Sgd>(parameters, SgdOptions{.lr = 0.05F, .momentum = 0.5F, .clip = 0.5F});
}

ModelMaker preset(const std::string& name, int dimensions, const Shape& field) {
  return [=] { return Autoencoder::create(design_autoencoder(name, dimensions, field, {.ratio = 4})); };
}

std::unique_ptr<Module> plain() { return std::make_unique<Sequential>(Conv(2, 5), silu, Conv(5, 2)); }

/// Smooth activations, so that rounding tips no value over a kink.
struct Normed : Module {
  Tensor forward(const Tensor& x) override {
    TensorWithStats y = first.between({}, x, {.activation = {Activation::Kind::tanh}, .measure = true});
    y = recompute([this, y = y.values] {
      return strided.between({.norm = norm.step(), .resize = Resize::upsample_to_corners, .factor = cube(2, 2)}, y)
          .values;
    });
    y = prepare(y, {.norm = other_norm.step(), .resize = Resize::upsample_linear, .factor = cube(2, 2)});
    return last.between({.norm = last_norm.step(), .resize = Resize::max_pool, .factor = cube(2, 2)}, y).values;
  }

  Conv& first = add_part("first", Conv(2, 4));
  BatchNorm& norm = add_part("norm", BatchNorm(4));
  Conv& strided = add_part("strided", Conv(4, 3, {.stride = cube(2, 2), .bias = false}));
  BatchNorm& other_norm = add_part("other_norm", BatchNorm(3));
  BatchNorm& last_norm = add_part("last_norm", BatchNorm(3));
  Conv& last = add_part("last", Conv(3, 2));
};

class Spreading : public testing::Test {
 protected:
  Spreading() { kernels::Tuner::instance().set_enabled(false); }

  struct Result {
    std::vector<float> losses;
    std::vector<float> changes;  ///< Of the weights and the running statistics.
  };

  /// An epoch in batches of four, and an evaluation.
  Result train(Device device, const dist::Group& group, StepOptions options) const {
    const std::unique_ptr<Module> model = make_model();
    const std::unique_ptr<Optimizer> optimizer = make_optimizer(model->initialize(device));
    const io::TensorFile before = export_weights(*model);
    options.loss = [](Module& module, const io::Batch& batch) { return mse(unroll(module, batch), batch); };
    TrainingStep step(*model, *optimizer, group, options);
    const Sharing sharing(group, options.split_domain);
    io::Loader loader(io::Dataset({.paths = {folder / "data.h5"}, .axes = "tczyx"}), device,
                      {.batch = 4, .shard = sharing.shard, .part = sharing.part, .task = task});
    Result result;
    for (const io::Batch& batch : loader.epoch(0))
      result.losses.push_back(static_cast<float>(group.sum(step(batch).item())));
    result.losses.push_back(static_cast<float>(group.sum(step.evaluate(loader.batch(0, 0)).item())));
    require_equal_replicas(optimizer->parameters(), group);
    for (const auto& [name, tensor] : export_weights(*model).tensors) {
      std::ranges::transform(tensor.values, before.tensors.at(name).values, std::back_inserter(result.changes),
                             std::minus());
    }
    return result;
  }

  void write_noise(const Shape& shape) const {
    std::vector<double> values(shape.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = Random(7).normal(i);
    std::filesystem::remove(folder / "data.h5");
    test::write_hdf5(folder / "data.h5", "u", {shape.n, shape.c, shape.d, shape.h, shape.w}, values);
  }

  void expect_as_alone(const std::vector<StepOptions>& spreads,
                       const std::vector<Device>& devices = test::rank_devices()) const {
    const Result alone = train(Device::cpu(), {}, {});
    const auto length = [](const std::vector<float>& values) {
      return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
    };
    ASSERT_GT(length(alone.changes), 1e-3);
    for (const Device device : devices) {
      for (std::size_t i = 0; i < spreads.size(); ++i) {
        Result spread = train(device, world(), spreads[i]);
        EXPECT_THAT(spread.losses, testing::Pointwise(testing::FloatNear(2e-5F), alone.losses))
            << to_string(device) << ", " << i;
        std::ranges::transform(spread.changes, alone.changes, spread.changes.begin(), std::minus());
        EXPECT_LT(length(spread.changes), 1e-4 * length(alone.changes)) << to_string(device) << ", " << i;
      }
    }
  }

  test::TemporaryFolder folder;
  ModelMaker make_model = plain;
  OptimizerMaker make_optimizer = sgd;
  io::TaskSpec task;
  int ranks = world().size();
};

// Nine samples leave a last batch of one.
TEST_F(Spreading, OverRanksAndMicroBatches) {
  write_noise({9, 1, 5, 6, 2});
  expect_as_alone({{}, {.micro_batch = 1}, {.reduce = {dist::Algorithm::server}, .micro_batch = 3, .recompute = true}});
}

TEST_F(Spreading, TheOptimizersState) {
  write_noise({9, 1, 5, 6, 2});
  const std::vector<OptimizerMaker> optimizers{
      sgd,
      [](const Parameters& parameters) {
        return std::make_unique<Adam>(parameters, AdamOptions{.lr = 0.01F, .clip = 0.1F});
      },
      [](const Parameters& parameters) {
        return std::make_unique<Lamb>(parameters, LambOptions{.weight_decay = 0.1F});
      }};
  for (const OptimizerMaker& optimizer : optimizers) {
    make_optimizer = optimizer;
    expect_as_alone({{.shard_optimizer = true}});
  }
}

TEST_F(Spreading, NormsAndResizingOverPartsOfSamples) {
  make_model = [] { return std::make_unique<Normed>(); };
  for (const Shape& shape : {Shape{5, 1, 11, 4, 2}, Shape{5, 1, 3, 7, 2}}) {
    write_noise(shape);
    expect_as_alone({{}, {.split_domain = ranks}, {.split_domain = ranks, .global_statistics = false}});
  }
}

TEST_F(Spreading, EveryBoundaryAndWindowOverPartsOfSamples) {
  write_noise({2, 1, 13, 4, 2});
  for (const Boundary boundary : {Boundary::zero, Boundary::periodic, Boundary::reflect, Boundary::replicate}) {
    make_model = [boundary] {
      const Boundaries edges{boundary, boundary, boundary};
      const ConvOptions wide{.kernel = {1, 9, 3}, .boundaries = edges};
      const ConvOptions sparse{.kernel = {1, 1, 3}, .stride = {1, 2, 1}, .boundaries = edges};
      return std::make_unique<Sequential>(
          Conv(2, 4, wide), GroupNorm(2, 4), ConvTranspose(4, 3, sparse), Conv(3, 3, sparse), ConvTranspose(3, 2, wide),
          [edges](const Tensor& x) { return pad(x, {.before = {0, 5, 0}, .after = {0, 1, 1}}, edges); },
          [](const Tensor& x) { return upsample_nearest(average_pool(x, {1, 3, 1}), {1, 3, 1}); },
          [](const Tensor& x) { return crop(x, {0, 3, 1}, {1, 13, 4}); });
    };
    expect_as_alone({{.split_domain = ranks, .recompute = true}}, {Device::cpu()});
  }
}

TEST_F(Spreading, ThePresets) {
  for (const auto& [name, shape] : {std::pair{"cae", Shape{2, 1, 45, 6, 2}},
                                    {"ai4hpc", {2, 1, 7, 22, 2}},
                                    {"ai4hpc-3d", {2, 21, 3, 4, 1}},
                                    {"aeflow", {1, 9, 8 * ranks + 1, 9, 1}}}) {
    SCOPED_TRACE(name);
    write_noise(shape);
    // Its gradients are tiny at first.
    const float rate = name == std::string("aeflow") ? 50 : 0.05F;
    make_optimizer = [rate](const Parameters& parameters) {
      return std::make_unique<Sgd>(parameters, SgdOptions{.lr = rate});
    };
    make_model = preset(name, shape.d > 1 ? 3 : 2, shape);
    expect_as_alone({{.split_domain = ranks, .recompute = true}}, {Device::cpu()});
  }
}

TEST_F(Spreading, AUnetThroughUnrolledStepsAndUnderAFilter) {
  const Shape shape{6, 1, 11, 3, 2};
  write_noise(shape);
  for (const io::TaskSpec& one :
       {io::TaskSpec{.in_time = true, .history = 2, .horizon = 2}, io::TaskSpec{.sigma = 1}}) {
    task = one;
    make_model = [&] { return Network::create(design_stack(unet_layers(task, 2, 1), task, 2, shape)); };
    expect_as_alone({{.micro_batch = 1}, {.split_domain = ranks, .recompute = true}});
  }
}

TEST_F(Spreading, TheDefaultModelsRoundPeriodicAxes) {
  const Shape shape{2, 1, 8 * ranks, 4, 2};
  write_noise(shape);
  for (const io::AxisSet& periodic : {io::AxisSet{false, true, true}, io::AxisSet{false, false, true}}) {
    for (const Architecture& architecture : {design_autoencoder("cae", 2, shape, {.ratio = 4, .periodic = periodic}),
                                             design_stack(unet_layers({}, 2, 1), {}, 2, shape, periodic)}) {
      make_model = [&] { return Network::create(architecture); };
      expect_as_alone({{.split_domain = ranks}}, {Device::cpu()});
    }
  }
}

TEST_F(Spreading, RefusesMorePartsThanALayerHasRows) {
  write_noise({1, 1, 2, ranks, 2});
  make_model = preset("ai4hpc", 2, {.c = 2});
  EXPECT_THAT(test::error_of([&] { train(Device::cpu(), world(), {.split_domain = ranks}); }),
              testing::HasSubstr("is too many"));
}

TEST(Replicas, ThatDifferInOneBitAreFound) {
  Conv model(2, 2);
  const Parameters parameters = model.initialize(Device::cpu());
  const std::string checksum = require_equal_replicas(parameters, world());
  float& weight = parameters.values().data()[5];
  if (world().rank() == world().size() - 1) weight = std::nextafter(weight, 1.F);
  EXPECT_EQ(require_equal_replicas(parameters, {}) != checksum, world().rank() == world().size() - 1);
  EXPECT_THAT(test::error_of<Error>([&] { require_equal_replicas(parameters, world()); }),
              testing::StartsWith("The weights on rank " + std::to_string(world().size() - 1) + " differ"));
}

TEST(Lamb, MovesWeightsByTheRateTimesTheirLengthAndBiasesAsAdamDoes) {
  Conv model(1, 1, {.kernel = {1, 1, 2}, .padding = Padding{}});
  Lamb lamb(model.initialize(Device::cpu()), {.lr = 0.1F});
  model.variables()[0].second->assign(std::array{3.F, 4.F});
  backward(sum(model(Tensor::from_values({.w = 2}, std::array{2.F, -7.F}))));
  lamb.step();
  // The first direction is the gradient's sign.
  const float step = 0.1F * 5 / std::numbers::sqrt2_v<float>;
  EXPECT_THAT(model.variables()[0].second->value.values(),
              testing::Pointwise(testing::FloatNear(1e-5F), {3 - step, 4 + step}));
  EXPECT_NEAR(model.variables()[1].second->value.item(), -0.1F, 1e-6F);
}

}  // namespace
}  // namespace whorl::nn
