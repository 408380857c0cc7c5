// What the general ops mean, at their edges and by their definitions. tests/kernels checks their kernels and gradients.
#include <gmock/gmock.h>
#include <whorl/core/memory/pool.h>
#include <whorl/kernels/table.h>
#include <whorl/tests/support/devices.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/whorl.h>

#include <complex>
#include <numbers>

namespace whorl::nn {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::IsNan;
using testing::Pointwise;

class GeneralOps : public testing::TestWithParam<Device> {
 protected:
  static Tensor row(std::vector<float> values) {
    return Tensor::from_values({.c = std::ssize(values)}, values, GetParam());
  }
  static Tensor random(const Shape& shape) { return randn_like(Tensor::empty(shape, GetParam())); }

  static std::vector<float> gradient_at(std::vector<float> values, const std::function<Tensor(const Tensor&)>& op) {
    const Tensor x = track(row(std::move(values)));
    backward(sum(op(x)));
    return Gradient(x).value().values();
  }

  const NoiseScope noise{1};
};
INSTANTIATE_TEST_SUITE_P(, GeneralOps, testing::ValuesIn(test::devices()));

TEST_P(GeneralOps, KeepInfinityAndNaN) {
  const Tensor x = row({-INFINITY, -1, 0, 100, INFINITY, NAN});
  EXPECT_THAT(exp(x).values(), ElementsAre(0, FloatNear(0.36787944F, 1e-7F), 1, INFINITY, INFINITY, IsNan()));
  EXPECT_THAT(log(x).values(),
              ElementsAre(IsNan(), IsNan(), -INFINITY, FloatNear(4.6051702F, 1e-6F), INFINITY, IsNan()));
  EXPECT_THAT(softplus(x).values(),
              ElementsAre(0, FloatNear(0.31326169F, 1e-7F), FloatNear(0.69314718F, 1e-7F), 100, INFINITY, IsNan()));
  EXPECT_THAT(clamp(x, -0.5F, 2).values(), ElementsAre(-0.5F, -0.5F, 0, 2, 2, IsNan()));
  EXPECT_THAT(maximum(x, 0).values(), ElementsAre(0, 0, 0, 100, INFINITY, IsNan()));
  EXPECT_THAT(amax(x).item(), IsNan());
  EXPECT_THAT(softmax(row({-INFINITY, 1000, 1000})).values(), ElementsAre(0, 0.5F, 0.5F));
  EXPECT_THAT(sin(row({1e6F})).item(), FloatNear(-0.3499935F, 1e-6F));
  EXPECT_THAT(pow(row({-2, 0, 4}), 3).values(), ElementsAre(-8, 0, 64));
}

TEST_P(GeneralOps, HavePyTorchsGradientsAtKinks) {
  EXPECT_THAT(gradient_at({-1, 0, 1}, [](const Tensor& x) { return abs(x); }), ElementsAre(-1, 0, 1));
  EXPECT_THAT(gradient_at({-1, 0, 1}, [](const Tensor& x) { return maximum(x, 0); }), ElementsAre(0, 0.5F, 1));
  EXPECT_THAT(gradient_at({-1, 0, 1, 2}, [](const Tensor& x) { return clamp(x, 0, 1); }), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(gradient_at({3, 1, 3}, [](const Tensor& x) { return amax(x); }), ElementsAre(0.5F, 0, 0.5F));
  EXPECT_THAT(gradient_at({-200, 0, 200}, softplus), ElementsAre(0, 0.5F, 1));
  EXPECT_THAT(gradient_at({2, 3}, [](const Tensor& x) { return fuse([&] { return x * detach(x); }); }),
              ElementsAre(2, 3));
  EXPECT_THAT(gradient_at({0.5F, 1.7F}, round_straight_through), ElementsAre(1, 1));
  EXPECT_THAT(round_straight_through(row({0.5F, 1.5F, -2.7F})).values(), ElementsAre(0, 2, -3));
  EXPECT_FLOAT_EQ(var(row({1, 2, 6})).item(), 7);
}

TEST_P(GeneralOps, AFusedChainTakesOnePassEachWay) {
  const Tensor x = track(random({.w = 5, .c = 4}));
  const Tensor gate = track(random(x.shape()));
  const auto chain = [&] { return add(gelu(x) * sigmoid(gate), scale(exp(-square(x)), 2)); };
  int calls = 0;
  Tensor fused;
  kernels::Table::watch([&](auto&, auto&) { ++calls; }, [&] { backward(fused = fuse(chain), gate.detached()); });
  EXPECT_EQ(calls, 2);
  EXPECT_THAT(fused.values(), Pointwise(FloatNear(1e-6F), chain().values()));
}

TEST_P(GeneralOps, NameWhatTheyRefuse) {
  const Tensor x = random({.n = 2, .h = 4, .w = 6, .c = 3});
  const auto refusal = [](const std::function<void()>& work, std::initializer_list<std::string> words) {
    test::expect_words(test::error_of(work), words);
  };
  refusal([&] { x + random({.c = 2}); }, {"+:", "(1, 1, 1, 1, 2)", "do not broadcast"});
  refusal([&] { fuse([&] { return mean(x * x); }); }, {"fuse", "only elementwise"});
  refusal(
      [&] {
        fuse([&] {
          Tensor y = x;
          for (int i = 0; i < 200; ++i) y = sin(y) + i;
          return y;
        });
      },
      {"too long"});
  refusal([&] { chunk<2>(x); }, {"split", "1, 1", "axis c"});
  refusal([&] { narrow(x, Axis::w, 4, 2, 2); }, {"narrow", "along w"});
  refusal([&] { cat({x, random({.n = 2, .c = 3})}); }, {"cat", "only along c"});
  refusal([&] { pixel_unshuffle(x, cube(2, 4)); }, {"pixel_unshuffle", "do not divide"});
  refusal([&] { attention(x, x, x, 2); }, {"2 heads", "3 channels"});
  refusal([&] { spectral_conv(x, random({.n = 6, .w = 3, .c = 2}), 2, {1, 3, 1}); }, {"does not have 3 x 1 modes"});
  refusal([&] { Conv(4, 6, {.groups = 4}); }, {"4 groups"});
  refusal([&] { conv_transpose(x, random({.n = 3}), {.dilation = cube(2, 2)}); }, {"no dilation"});
  EXPECT_EQ((x * x).shape(), x.shape()) << "an error has left the thread fusing";
}

TEST_P(GeneralOps, NoiseHasItsMomentsAndIsTheSameOnEveryDevice) {
  const Tensor like = Tensor::empty({.w = 20000}, GetParam());
  const Tensor normal = randn_like(like);
  EXPECT_NEAR(mean(normal).item(), 0, 0.03);
  EXPECT_NEAR(var(normal).item(), 1, 0.03);
  EXPECT_NEAR(mean(pow(normal, 4)).item(), 3, 0.2);
  EXPECT_NEAR(mean(normal * randn_like(like)).item(), 0, 0.03);
  EXPECT_NEAR(var(rand_like(like)).item(), 1.0 / 12, 0.002);
  EXPECT_NEAR(mean(eq(dropout(normal, 0.25F), 0)).item(), 0.25, 0.01);
  EXPECT_NEAR(mean(dropout(abs(normal) * 0 + 1, 0.25F)).item(), 1, 0.02);
  const NoiseScope again(1);
  EXPECT_THAT(randn_like(Tensor::empty(like.shape())).values(), Pointwise(FloatNear(1e-5F), normal.values()));
}

TEST_P(GeneralOps, RecomputingDrawsTheSameNoise) {
  const Tensor x = track(row(std::vector<float>(64, 1)));
  const Tensor y = recompute([x] { return dropout(x, 0.5F); });
  rand_like(x);
  backward(sum(y));
  EXPECT_EQ(Gradient(x).value().values(), y.values());
}

TEST_P(GeneralOps, GroupsAndDilationAreAPlainFilterWithZeros) {
  const Tensor x = random({2, 3, 7, 8, 4});
  for (const auto& [groups, outputs] : {std::pair<Index, Index>(1, 3), {2, 6}, {4, 4}, {4, 8}}) {
    const Tensor w = random({outputs, 2, 3, 2, 4 / groups});
    const std::vector<float> taps = w.values();
    const Shape whole{outputs, 2, 5, 4, 4};
    std::vector<float> spread(whole.size());
    for (Index i = 0; i < w.size(); ++i) {
      const Index tap = i / w.shape().c;
      const Index output = tap / 12;
      spread[whole.offset(output, tap / 6 % 2, tap / 2 % 3 * 2, tap % 2 * 3) +
             output / (outputs / groups) * w.shape().c + i % w.shape().c] = taps[i];
    }
    ConvGeometry geometry{.stride = {1, 2, 1},
                          .padding = {{1, 2, 0}, {0, 1, 3}},
                          .boundaries = {Boundary::zero, Boundary::periodic, Boundary::reflect}};
    const Tensor expected = conv(x, Tensor::from_values(whole, spread, GetParam()), geometry);
    geometry.dilation = {1, 2, 3};
    geometry.groups = groups;
    EXPECT_THAT(conv(x, w, geometry).values(), Pointwise(FloatNear(1e-4F), expected.values())) << groups;
  }
}

TEST_P(GeneralOps, ASpectralConvolutionMultipliesEachWaveByItsWeight) {
  const Shape shape{.d = 4, .h = 5, .w = 6};
  const Tensor weights = random({.n = 2 * 4 * 3, .c = 2});
  const std::vector<float> w = weights.values();
  // The frequencies in z, y and x, and their place among the weights. The last wave is too short to be kept.
  for (const auto& [kz, ky, kx, place] : {std::array{0, 1, 1, 4}, {-1, -2, 2, 20}, {0, -1, 1, 10}, {1, 0, 1, -1}}) {
    const std::complex<float> weight = place < 0 ? 0 : std::complex(w[2 * place], w[2 * place + 1]);
    std::vector<float> x;
    std::vector<float> expected;
    for (Index i = 0; i < shape.size(); ++i) {
      const Extent cell{i / 30, i / 6 % 5, i % 6};
      const double turns = static_cast<double>(15 * kz * cell[0] + 12 * ky * cell[1] + 10 * kx * cell[2]) / 60;
      const auto wave = std::polar(1.F, static_cast<float>(2 * std::numbers::pi * turns + 0.3));
      x.push_back(wave.real());
      expected.push_back((wave * weight).real());
    }
    EXPECT_THAT(spectral_conv(Tensor::from_values(shape, x, GetParam()), weights, 3, {1, 2, 3}).values(),
                Pointwise(FloatNear(1e-5F), expected))
        << place;
  }
}

TEST(Attention, TakesMemoryInProportionToTheCells) {
  const auto peak_for = [](Index cells) {
    Pool& pool = Pool::of(Device::cpu());
    const std::size_t before = pool.usage().in_use;
    pool.reset_peak();
    const Tensor x = track(Tensor::zeros({.w = cells, .c = 8}));
    backward(sum(attention(x, x, x, 2)));
    return static_cast<double>(pool.usage().peak_in_use - before);
  };
  EXPECT_LT(peak_for(512), 4.1 * peak_for(128));
}

}  // namespace
}  // namespace whorl::nn
