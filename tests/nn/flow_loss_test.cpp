#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/fields.h>
#include <whorl/tests/support/files.h>
#include <whorl/whorl.h>

namespace whorl::nn {
namespace {

using test::Place;

/// The target is u = 2 x and v = -3 y, on a stretched grid with a falling axis. A prediction of 0 has that error.
class FlowLossTest : public testing::Test {
 protected:
  FlowLossTest() {
    test::write_hdf5(folder / "flow.h5", "x", {4}, x);
    test::write_hdf5(folder / "flow.h5", "y", {3}, y);
  }

  /// What the terms add to the plain loss, over the square of the typical length.
  double terms(FlowLossOptions options, Device device, Index epoch = 0) const {
    const io::Dataset data(selection);
    options.geometry = io::Geometry::of(data, "", "xy");
    io::Loader loader(
        data, device,
        {.seed = 3, .normalization = options.normalization, .augmentation = options.geometry, .metric = io::AxisSet{}});
    const io::Batch batch = loader.batch(epoch, 0);
    const Tensor nothing = Tensor::zeros(batch.input.shape(), device);
    const double mean_inverse_square = ((1 + 0.25 + 1.0 / 16 + 1 / 6.25) / 4 + (0.25 + 1 + 1 / 2.25) / 3) / 2;
    return (FlowLoss(data, device, options)(nothing, batch).item() - mse(nothing, batch).item()) * mean_inverse_square;
  }

  test::TemporaryFolder folder;
  std::vector<double> x{0, 1, 3, 7};
  std::vector<double> y{3, 1, 0};
  io::Selection selection = test::write_fields(
      folder / "flow.h5",
      test::fields_of({1, 1, 3, 4, 2}, [&](Place at) { return at.c == 0 ? 2 * x[at.x] : -3 * y[at.y]; }), 2);
};

TEST_F(FlowLossTest, MeasuresGradientsAndDivergenceInEveryMirrorImage) {
  for (const Device device : test::devices()) {
    for (Index epoch = 0; epoch < 6; ++epoch) {
      // 9 of the 24 values have a neighbour along x that differs, and 8 along y.
      EXPECT_NEAR(terms({.gradient_weight = 2}, device, epoch), 2 * (9 * 4 + 8 * 9) / 24.0, 1e-4);
      EXPECT_NEAR(terms({.divergence_weight = 5}, device, epoch), 5, 1e-4);
    }
    EXPECT_NEAR(terms({.divergence_weight = 1, .normalization = {.offset = {1, 2}, .scale = {1, 7}}}, device), 1 / 25.0,
                1e-5);
  }
}

TEST_F(FlowLossTest, HasTheGradientThatDifferencesGive) {
  const io::Dataset data(selection);
  const io::Geometry geometry = io::Geometry::of(data, "x");
  io::Loader loader(data, Device::cpu(), {.metric = geometry.periodic});
  const io::Batch batch = loader.batch(0, 0);
  const FlowLoss loss(data, Device::cpu(), {.gradient_weight = 1, .divergence_weight = 2, .geometry = geometry});
  Conv model(2, 2);
  const Parameters parameters = model.initialize(Device::cpu());
  const std::vector<float> before = parameters.values().values();
  const auto loss_at = [&](float change) {
    parameters.values().data()[7] = before[7] + change;
    return loss(model(batch.input), batch);
  };
  const float slope = loss_at(0.5F).item() - loss_at(-0.5F).item();  // exact, since the loss is quadratic
  backward(loss_at(0));
  Sgd(parameters, {.lr = 1}).step();
  EXPECT_NEAR(before[7] - parameters.values().data()[7], slope, 1e-4 * std::abs(slope));
}

TEST(Loss, DividesByTheCountOnTheDeviceWhereTheHostGivesNone) {
  const auto check = [](Device device, DType dtype) {
    const auto tensor = [&](const std::vector<float>& values) {
      const Tensor made = Tensor::empty({.c = std::ssize(values)}, device, dtype);
      made.assign(values);
      return made;
    };
    io::Batch batch{.target = tensor({0, 0, 0, 0}), .mask = tensor({1, 1, 0, 1}), .count = tensor({8})};
    for (const float weight : {1.F, 2.F}) {
      const Tensor x = track(tensor({1, 2, 3, -1}));
      const Tensor loss = mse(x, batch);
      EXPECT_EQ(loss.item(), 0.75);
      backward(weight == 1 ? loss : scale(loss, weight));
      EXPECT_THAT(Gradient(x).value().values(), testing::ElementsAre(weight / 4, weight / 2, 0, -weight / 4));
    }
    batch.global_values = 4;
    EXPECT_EQ(mse(tensor({1, 2, 3, -1}), batch).item(), 1.5);
    batch = {.target = batch.target, .count = tensor({8, 8})};
    EXPECT_THAT(test::error_of([&] { mse(batch.target, batch); }), testing::HasSubstr("count must be one number"));
  };
  check(Device::cpu(), DType::float64);
  for (const Device device : test::devices()) check(device, DType::float32);
}

TEST_F(FlowLossTest, NeedsAVelocityForTheDivergence) {
  selection.vectors = {"none"};
  EXPECT_THAT(test::error_of([&] { terms({.divergence_weight = 1}, Device::cpu()); }),
              testing::HasSubstr("with `vectors`"));
}

}  // namespace
}  // namespace whorl::nn
