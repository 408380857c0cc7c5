// What bf16, tf32 and fusion cost in accuracy, and save in bytes.
#include <whorl/core/bfloat16.h>
#include <whorl/core/graph.h>
#include <whorl/kernels/tuning/trace.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/tests/kernels/variants.h>
#include <whorl/tests/nn/expected.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/files.h>
#include <whorl/whorl.h>

#include <cmath>

namespace whorl::nn {
namespace {

TEST(Bfloat16, RoundsToTheNearestAndTiesToEven) {
  EXPECT_EQ(Bfloat16(1 + 0x1p-8F), 1);
  EXPECT_EQ(Bfloat16(1 + 0x3p-8F), 1 + 0x1p-6F);
  EXPECT_EQ(Bfloat16(-1 - 0x1.1p-8F), -1 - 0x1p-7F);
  EXPECT_EQ(Bfloat16(3.4e38F), INFINITY);
  EXPECT_TRUE(std::isnan(Bfloat16(std::bit_cast<float>(0x7f800001U))));
}

TEST(Precision, ThatTheCpuLacksIsRefused) {
  const auto initialize = [](Precision precision) { Conv(1, 1).initialize(Device::cpu(), {.precision = precision}); };
  EXPECT_THAT(test::error_of([&] { initialize(Precision::tf32); }), testing::HasSubstr("use the precision fp32"));
  if (can_run(Precision::bf16, Device::cpu())) {
    EXPECT_NO_THROW(initialize(Precision::bf16));
  } else {
    EXPECT_THAT(test::error_of([&] { initialize(Precision::bf16); }), testing::HasSubstr("AMX or AVX-512 BF16"));
  }
}

class Gradients : public testing::TestWithParam<Device> {
 protected:
  static std::vector<float> gradient(const std::string& name, const std::vector<Index>& sample_shape,
                                     Precision precision) {
    const test::TemporaryFolder folder;
    test::write_pattern_samples(folder / "data.h5", sample_shape);
    io::Loader loader(io::Dataset({.paths = {folder / "data.h5"}}), GetParam(), {.batch = 2, .shuffle = false});
    const auto model =
        Autoencoder::create(design_autoencoder(name, static_cast<int>(sample_shape.size()) - 1, loader.shape()));
    const Parameters parameters = model->initialize(GetParam(), {.precision = precision});
    import_weights(*model, test::with_pattern_weights(export_weights(*model)), "the pattern");
    const io::Batch batch = loader.batch(0, 0);
    backward(mse(model->forward(batch.input), batch));
    return parameters.gradients().buffer.values();
  }

  static double distance(const std::vector<float>& values, const std::vector<float>& exact) {
    double error = 0;
    double length = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      error += std::pow(values[i] - exact[i], 2);
      length += std::pow(exact[i], 2);
    }
    return std::sqrt(error / length);
  }

  static void expect_like_autocast(const std::string& name, const std::vector<Index>& sample_shape) {
    const std::vector<float> exact = gradient(name, sample_shape, Precision::fp32);
    const double theirs = test::expected_number(name + "/autocast_error");
    for (const char* variant : {"cudnn", "tensor_core"}) {
      test::prefer_everywhere(variant);
      const double ours = distance(gradient(name, sample_shape, Precision::bf16), exact);
      EXPECT_LE(ours, 2 * theirs) << variant;
      EXPECT_GT(ours, 1e-4) << "nothing was rounded";
      RecordProperty(variant, testing::PrintToString(ours) + " against " + testing::PrintToString(theirs));
    }
    test::prefer_everywhere("");
    EXPECT_LE(distance(gradient(name, sample_shape, Precision::tf32), exact), theirs);
  }

  /// Of one step in bf16.
  static double bytes_moved(const Architecture& architecture, const Shape& shape) {
    const auto model = Network::create(architecture);
    Adam adam(model->initialize(GetParam(), {.precision = Precision::bf16}));
    TrainingStep step(*model, adam, {}, {.capture = false});
    const io::Batch batch{.input = Tensor::empty(shape, GetParam(), DType::bfloat16),
                          .target = Tensor::empty(shape, GetParam())};
    step.dry_run(batch);
    const kernels::Trace trace;
    const Graph never_launched(GetParam(), [&] { step(batch); });
    double bytes = 0;
    for (const kernels::Trace::Entry& entry : trace.entries()) bytes += entry.bytes;
    return bytes;
  }
};

std::vector<Device> gpus_with_bf16() {
  std::vector<Device> gpus = test::gpus();
  std::erase_if(gpus, [](Device gpu) { return !can_run(Precision::bf16, gpu); });
  return gpus;
}

INSTANTIATE_TEST_SUITE_P(, Gradients, testing::ValuesIn(gpus_with_bf16()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Gradients);

TEST_P(Gradients, OfAi4hpcAreAsGoodAsAutocasts) { expect_like_autocast("ai4hpc", {3, 24, 32}); }
TEST_P(Gradients, OfAi4hpc3dAreAsGoodAsAutocasts) { expect_like_autocast("ai4hpc-3d", {3, 8, 8, 8}); }
TEST_P(Gradients, OfAeflowAreAsGoodAsAutocasts) { expect_like_autocast("aeflow", {1, 8, 8, 8}); }

TEST_P(Gradients, OfAi4hpcMoveHalfTheBytesWhenFused) {
  test::prefer_everywhere("tensor_core");
  const Shape shape{4, 1, 128, 96, 3};
  const Architecture ai4hpc = design_autoencoder("ai4hpc", 2, shape);
  const double fused = bytes_moved(ai4hpc, shape);
  const Unfused unfused;
  EXPECT_LE(fused, bytes_moved(ai4hpc, shape) / 2);
  test::prefer_everywhere("");
}

TEST_P(Gradients, OfTheDefaultModelsMoveFewBytesPeriodicOrNot) {
  const Shape shape{8, 96, 96, 96, 3};
  test::prefer_everywhere("tensor_core");
  for (const bool wraps : {false, true}) {
    const io::AxisSet periodic{wraps, wraps, wraps};
    EXPECT_LE(bytes_moved(design_autoencoder("cae", 3, shape, {.ratio = 16, .periodic = periodic}), shape), 1.2e9);
    EXPECT_LE(bytes_moved(design_stack(unet_layers({}, 16, 2), {}, 3, shape, periodic), shape), 9e9);
  }
  test::prefer_everywhere("");
}

}  // namespace
}  // namespace whorl::nn
