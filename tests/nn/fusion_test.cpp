// Layers that defer work to the next convolution's prologue give what the separate ops do.
#include <whorl/kernels/tuning/trace.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/whorl.h>

#include <set>

namespace whorl::nn {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

Tensor random_field(const Shape& shape) {
  const Tensor x = Tensor::empty(shape);
  for (Index i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(Random(shape.c).normal(i));
  return x;
}

/// The result, and then the gradients of the weights.
std::vector<float> outcome_of(const Architecture& architecture, const Shape& shape, bool recomputing = false) {
  const auto model = Network::create(architecture);
  const Parameters parameters = model->initialize(Device::cpu());
  model->set_recomputing(recomputing);
  const Tensor y = (*model)(random_field(shape));
  backward(mse(y, random_field(shape)));
  std::vector<float> all = y.values();
  std::ranges::copy(parameters.gradients().buffer.values(), std::back_inserter(all));
  return all;
}

TEST(Fusion, StacksGiveWhatTheirSeparateOpsWould) {
  const std::vector<std::vector<std::string>> stacks{
      unet_layers({}, 4, 2),
      {"conv 4 silu", "silu", "silu", "batch-norm", "silu", "conv out silu"},
      {"keep", "conv 3 stride=3 silu", "upsample stride=3", "keep", "conv 3 tanh", "add", "join", "conv out"},
      {"keep", "keep", "conv 4 silu", "join", "join", "silu", "keep", "conv 8 silu", "add", "conv out"},
      {"conv 4 stride=4 silu", "keep", "upsample", "upsample", "max-pool stride=4", "join", "conv-transpose 3 silu",
       "upsample-linear", "conv out"},
      {"conv 4 stride=2", "upsample", "keep", "conv 4 silu", "join", "conv out"}};
  for (const auto& layers : stacks) {
    for (const auto& [shape, wraps] : {std::pair{Shape{2, 1, 9, 14, 2}, false}, {{1, 1, 12, 7, 2}, true}}) {
      SCOPED_TRACE(testing::PrintToString(layers) + to_string(shape));
      const Architecture architecture = design_stack(layers, {}, 2, shape, {false, wraps, wraps});
      const std::vector<float> fused = outcome_of(architecture, shape);
      EXPECT_THAT(outcome_of(architecture, shape, /*recomputing=*/true), Pointwise(FloatNear(1e-6F), fused));
      const Unfused unfused;
      EXPECT_THAT(outcome_of(architecture, shape), Pointwise(FloatNear(2e-5F), fused));
    }
  }
}

TEST(Fusion, TheDefaultModelsCopyNoField) {
  const Shape shape{2, 16, 16, 16, 3};
  const io::AxisSet periodic{true, true, true};
  for (const Architecture& architecture : {design_autoencoder("cae", 3, shape, {.ratio = 16, .periodic = periodic}),
                                           design_stack(unet_layers({}, 4, 2), {}, 3, shape, periodic)}) {
    const kernels::Trace trace;
    outcome_of(architecture, shape);
    std::set<std::string> on_fields;
    for (const kernels::Trace::Entry& entry : trace.entries()) {
      if (entry.shape.n == shape.n) on_fields.insert(entry.kernel);
    }
    EXPECT_THAT(on_fields, testing::IsSubsetOf({"fused.conv", "fused.conv_backward_data", "fused.conv_backward_weights",
                                                "fused.prepare_gradient", "loss.with_gradient", "sum"}));
  }
}

TEST(Fusion, TwoLayersAsOneGiveTheirSum) {
  const Tensor x = random_field({2, 1, 5, 6, 3});
  const Tensor z = random_field({2, 1, 5, 6, 4});
  const auto check = [&](auto first, auto second) {
    first.initialize(Device::cpu());
    second.initialize(Device::cpu(), {.seed = 1});
    first.variables().back().second->assign(std::array{1.F, 2.F});
    second.variables().back().second->assign(std::array{4.F, 8.F});
    EXPECT_THAT(first.plus({x}, second, {z, {.silu = true}}).values(),
                Pointwise(FloatNear(1e-5F), add(first(x), second(silu(z))).values()));
    EXPECT_THAT(test::error_of([&] { first.plus({z}, second, {x}); }), HasSubstr("do not suit the input"));
  };
  check(Conv(3, 2), Conv(4, 2));
  check(ConvTranspose(3, 2, {.stride = cube(2, 2)}), ConvTranspose(4, 2, {.stride = cube(2, 2)}));
}

TEST(Fusion, RefusesPartsThatDoNotFit) {
  const Tensor x = random_field({1, 1, 4, 4, 3});
  Conv layer(6, 2);
  layer.initialize(Device::cpu());
  EXPECT_THAT(test::error_of([&] { layer.joining({x}, {random_field({1, 1, 4, 5, 3})}); }),
              HasSubstr("only in channels"));
  EXPECT_THAT(test::error_of([&] { layer.joining({x}, {random_field({1, 1, 4, 4, 2})}); }),
              HasSubstr("expected 6 channels"));
  EXPECT_THAT(test::error_of([&] { layer.joining({x}, {x, {.slope = 0, .silu = true}}); }), HasSubstr("not both"));
  EXPECT_THAT(test::error_of([&] { layer.plus({x}, Conv(3, 5), {x}); }), HasSubstr("only in their input channels"));
}

}  // namespace
}  // namespace whorl::nn
