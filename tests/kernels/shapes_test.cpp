// Property tests of the kernels on randomly drawn shapes.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/nn/ops/convolve.h>
#include <whorl/tests/kernels/check.h>
#include <whorl/tests/kernels/draw.h>
#include <whorl/tests/kernels/variants.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/whorl.h>

namespace whorl::test {
namespace {

using testing::HasSubstr;

Boundaries draw_boundaries() {
  return each_axis([](int) { return draw(0, 1) == 0 ? Boundary::zero : static_cast<Boundary>(draw(0, 3)); });
}

Shape draw_field(int dimensions) {
  return Shape::of(draw(1, 3), draw_extent(dimensions, 1, std::array{40, 13, 6}[dimensions - 1]), draw(1, 20));
}

void assert_on_every_variant(const Case& drawn) {
  std::vector<std::pair<Device, DType>> settings{{Device::cpu(), DType::float32}};
  for (const Device gpu : gpus()) {
    settings.emplace_back(gpu, DType::float32);
    if (gpu_of(gpu).has_bfloat16()) settings.emplace_back(gpu, DType::bfloat16);
  }
  for (const auto& [device, dtype] : settings) {
    const Expectation expectation(drawn, dtype);
    std::string failure;
    with_each_variant(target_of(device), [&](const std::string& variant) {
      const testing::AssertionResult met = expectation.is_met(device);
      if (!met)
        failure = fmt::format("{} in {} on {}, preferring '{}': {}", drawn.name, name_of(dtype), to_string(device),
                              variant, met.message());
    });
    if (!failure.empty()) RC_FAIL(failure);
  }
}

TEST(Shapes, AnyConvolutionAgreesWithTheReference) {
  check_property(
      [] {
        const auto dimensions = static_cast<int>(draw(1, 3));
        const Shape x = draw_field(dimensions);
        const Extent kernel = draw_extent(dimensions, 1, dimensions == 3 ? 3 : 5);
        const nn::ConvGeometry geometry{draw_extent(dimensions, 1, 3),
                                        {draw_extent(dimensions, 0, 2), draw_extent(dimensions, 0, 2)},
                                        draw_boundaries()};
        const bool transposed = draw(0, 1) == 1;
        for (int axis = 0; axis < 3; ++axis) {
          const Index padding = geometry.padding.before[axis] + geometry.padding.after[axis];
          const Index size = x.space()[axis];
          const bool fits = (transposed ? (size - 1) * geometry.stride[axis] + kernel[axis] > padding
                                        : size + padding >= kernel[axis]);
          RC_PRE(fits);
        }
        const Index outputs = draw(1, 20);
        const Shape w = transposed ? Shape::of(x.c, kernel, outputs) : Shape::of(outputs, kernel, x.c);
        assert_on_every_variant(
            {fmt::format("{} by {}, stride {}, padding {} and {}", x, w, geometry.stride, geometry.padding.before,
                         geometry.padding.after),
             {x, w},
             [&](const Tensors& in) { return (transposed ? nn::conv_transpose : nn::conv)(in[0], in[1], geometry); }});
      },
      60);
}

// Sizes are often multiples of the stride, and channels of four, since only those reach all the fused kernels.
TEST(Shapes, AnyJoinedConvolutionAgreesWithTheReference) {
  check_property(
      [] {
        const auto dimensions = static_cast<int>(draw(1, 3));
        const Extent stride = draw_extent(dimensions, 1, dimensions == 3 ? 2 : 4);
        const Extent kernel = each_axis([&](int axis) {
          if (axis < 3 - dimensions) return Index{1};
          return draw(0, 1) == 0 ? 2 * stride[axis] : stride[axis] + draw(0, 2);
        });
        const Extent before = each_axis([&](int axis) { return draw(0, kernel[axis] - stride[axis]); });
        const Extent after = each_axis([&](int axis) { return kernel[axis] - stride[axis] - before[axis]; });
        const auto boundary = [](int) {
          return draw(0, 1) == 0 ? Boundary::periodic : static_cast<Boundary>(draw(0, 3));
        };
        const nn::ConvGeometry geometry{stride, {before, after}, each_axis(boundary)};
        const bool transposed = draw(0, 1) == 1;
        const Extent steps = draw_extent(dimensions, 1, std::array{20, 5, 3}[dimensions - 1]);
        const Extent size = each_axis([&](int axis) { return steps[axis] * (transposed ? 1 : stride[axis]); });
        const Extent factor = draw_extent(dimensions, 1, 2);
        const Shape fine = Shape::of(draw(1, 2), size, draw(1, 12));
        const Shape coarse =
            Shape::of(fine.n, each_axis([&](int axis) { return divide_up(size[axis], factor[axis]); }), 4 * draw(1, 3));
        const Index inputs = coarse.c + fine.c;
        const Index outputs = Index{1} << draw(0, 4);
        const Shape w = transposed ? Shape::of(inputs, kernel, outputs) : Shape::of(outputs, kernel, inputs);
        const nn::Prologue grown{.resize = nn::Resize::upsample_nearest, .factor = factor, .crop = size};
        assert_on_every_variant(
            {.name = fmt::format("{} and {} by {}, stride {}, padding {}", coarse, fine, w, stride, before),
             .inputs = {coarse, fine, w},
             .op =
                 [&](const Tensors& in) {
                   return nn::convolve({nn::Source{in[0], grown}, nn::Source{in[1], {.silu = true}}},
                                       {.filter = in[2], .geometry = geometry, .transposed = transposed})
                       .values;
                 },
             .fields = 2});
      },
      40);
}

TEST(Shapes, AnyResizingAgreesWithTheReference) {
  check_property(
      [] {
        const auto dimensions = static_cast<int>(draw(1, 3));
        const Shape x = draw_field(dimensions);
        const nn::Padding padding{draw_extent(dimensions, 0, 3), draw_extent(dimensions, 0, 3)};
        const Boundaries boundaries = draw_boundaries();
        const Extent factor = draw_extent(dimensions, 1, dimensions == 3 ? 2 : 4);
        const Extent window = each_axis([&](int axis) { return draw(1, factor[axis]); });
        const bool corners = draw(0, 1) == 1;
        assert_on_every_variant({fmt::format("{} by {}", x, factor), {x}, [&](const Tensors& in) {
                                   const Tensor larger =
                                       nn::upsample_linear(nn::pad(in[0], padding, boundaries), factor, corners);
                                   return nn::average_pool(larger, window);
                                 }});
      },
      30);
}

// Long enough along the outermost axis that a GPU's threads march through it in several stretches.
TEST(Shapes, AnyFusedUpsamplingAgreesWithTheReference) {
  check_property(
      [] {
        const auto dimensions = static_cast<int>(draw(1, 3));
        Extent size = draw_extent(dimensions, 1, 4);
        size[3 - dimensions] = draw(2, 27);
        const Shape x = Shape::of(2, size, draw(0, 1) == 0 ? 8 : draw(1, 4));
        const Extent factor = draw_extent(dimensions, 1, dimensions == 3 ? 3 : 5);
        const auto resize = std::array{nn::Resize::upsample_nearest, nn::Resize::upsample_linear,
                                       nn::Resize::upsample_to_corners}[draw(0, 2)];
        const float slope = draw(0, 1) == 0 ? 1 : 0.9F;
        assert_on_every_variant(
            {fmt::format("{} by {}, resize {}, slope {}", x, factor, static_cast<int>(resize), slope),
             {x, {.c = x.c}, {.c = x.c}},
             [&](const Tensors& in) {
               return nn::prepare(
                   in[0], {.norm = nn::NormStep{in[1], in[2]}, .resize = resize, .factor = factor, .slope = slope});
             }});
      },
      30);
}

TEST(Shapes, ThatDoNotFitAreRefusedByName) {
  const Tensor x = Tensor::zeros({2, 1, 4, 4, 3});
  const Tensor other = Tensor::zeros({2, 1, 4, 5, 3});
  const Tensor two = Tensor::zeros({.c = 2});
  const Tensor three = Tensor::zeros({.c = 3});
  EXPECT_THAT(error_of([&] { nn::add(x, other); }), HasSubstr("add: expected equal shapes"));
  EXPECT_THAT(error_of([&] { nn::mse(x, other); }), HasSubstr("mse: expected equal shapes"));
  EXPECT_THAT(error_of([&] { nn::concatenate(x, other); }), HasSubstr("may differ only in channels"));
  EXPECT_THAT(error_of([&] { nn::conv(x, two); }), HasSubstr("conv: expected 2 channels"));
  EXPECT_THAT(error_of([&] { nn::conv(x, other); }), HasSubstr("reach beyond"));
  EXPECT_THAT(error_of([&] { nn::conv(x, three, {.stride = {1, 0, 1}}); }), HasSubstr("stride must be positive"));
  EXPECT_THAT(error_of([&] { nn::batch_norm(x, two, two); }), HasSubstr("batch_norm: expected 2 channels"));
  EXPECT_THAT(error_of([&] { nn::group_norm(x, 2, three, three); }), HasSubstr("do not form 2 equal groups"));
  EXPECT_THAT(error_of([&] { nn::max_pool(x, {2, 2, 2}); }), HasSubstr("does not fit"));
  EXPECT_THAT(error_of([&] { nn::crop(x, {0, 1, 1}, {1, 4, 1}); }), HasSubstr("reach outside"));
  EXPECT_THAT(error_of([&] { nn::matmul(x, two); }), HasSubstr("3 columns"));
  EXPECT_THAT(error_of([&] { nn::add_bias(x, Tensor()); }), HasSubstr("undefined"));
  for (const Device device : devices()) {
    if (device.is_cuda()) {
      EXPECT_THAT(error_of([&] { nn::add(x, x.to(device)); }), HasSubstr("one tensor is on cpu and another on cuda:0"));
    }
  }
}

}  // namespace
}  // namespace whorl::test
