// bfloat16 on the CPU. implicit_gemm_test.cpp has the convolutions under any plan.
#include <gmock/gmock.h>
#include <hwy/targets.h>
#include <whorl/kernels/cpu/bf16/rounding.h>
#include <whorl/tests/kernels/bf16_stand_ins.h>
#include <whorl/tests/kernels/variants.h>
#include <whorl/whorl.h>

#include <bit>
#include <cmath>

namespace whorl::test {
namespace {

namespace bf16 = kernels::bf16;

TEST(Bf16, EveryUnitPassesItsSelfTestAndAFaultyOneDoesNot) {
  for (const bf16::Unit& unit : bf16_units()) EXPECT_TRUE(bf16::passes_self_test(unit)) << unit.name;
  const auto never_accumulates = [](const bf16::Product& product, const Bfloat16* a, const bf16::Pair* b, float* c) {
    bf16::Product overwriting = product;
    overwriting.accumulate = false;
    bf16_units().front().multiply(overwriting, a, b, c);
  };
  EXPECT_FALSE(bf16::passes_self_test({.multiply = never_accumulates}));
}

TEST(Bf16, VectorsRoundAsTheScalarTypeDoes) {
  std::vector<float> values;
  for (const std::uint32_t high : {0x0000, 0x3f80, 0xbf81, 0x7f7f, 0x7f80, 0x7fff, 0xff80, 0xffff}) {
    for (const std::uint32_t low : {0x0000, 0x7fff, 0x8000, 0x8001})
      values.push_back(std::bit_cast<float>(high << 16U | low));
  }
  const std::vector<float> reversed(values.rbegin(), values.rend());
  for (const auto instruction_set : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(instruction_set);
    std::vector<Bfloat16> rounded(values.size());
    std::vector<bf16::Pair> pairs(values.size());
    bf16::round(values.data(), std::ssize(values), rounded.data());
    bf16::round_to_pairs(values.data(), reversed.data(), std::ssize(values), pairs.data());
    for (std::size_t i = 0; i < values.size(); ++i) {
      EXPECT_EQ(rounded[i].bits, Bfloat16(values[i]).bits);
      EXPECT_EQ(pairs[i].first.bits, Bfloat16(values[i]).bits);
      EXPECT_EQ(pairs[i].second.bits, Bfloat16(reversed[i]).bits);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

std::vector<float> gradient_of(const nn::Architecture& architecture, const Shape& shape, nn::Precision precision) {
  const auto model = nn::Network::create(architecture);
  const nn::Parameters parameters = model->initialize(Device::cpu(), {.precision = precision});
  const Tensor x = Tensor::empty(shape);
  for (Index i = 0; i < x.size(); ++i) x.data()[i] = static_cast<float>(Random(1).normal(i));
  backward(nn::mse((*model)(x), x));
  return parameters.gradients().buffer.values();
}

void expect_slightly_rounded(const nn::Architecture& architecture, const Shape& shape) {
  const std::vector<float> exact = gradient_of(architecture, shape, nn::Precision::fp32);
  const std::vector<float> rounded = gradient_of(architecture, shape, nn::Precision::bf16);
  double error = 0;
  double length = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error += std::pow(rounded[i] - exact[i], 2);
    length += std::pow(exact[i], 2);
  }
  EXPECT_THAT(std::sqrt(error / length), testing::AllOf(testing::Gt(1e-4), testing::Lt(1e-2))) << architecture.model;
}

TEST(Bf16, TheDefaultModelsGetNearlyTheGradientsOfFloat32) {
  const Shape volume{1, 8, 4, 12, 3};
  const Shape plane{2, 1, 7, 18, 2};
  const auto cae = nn::design_autoencoder("cae", 3, volume, {.ratio = 8, .periodic = {true, false, true}});
  const auto unet = nn::design_stack(nn::unet_layers({}, 8, 2), {}, 2, plane);
  prefer_everywhere("bf16");
  for (const bf16::Unit& unit : bf16_units()) {
    SCOPED_TRACE(unit.name);
    bf16::override_for_tests(&unit);
    expect_slightly_rounded(cae, volume);
    expect_slightly_rounded(unet, plane);
  }
  bf16::override_for_tests(nullptr);
  prefer_everywhere("");
  for (const kernels::Table* table : kernels::Table::all()) {
    for (const auto& row : table->rows()) EXPECT_TRUE(row.name != "bf16" || row.calls > 0) << table->name();
  }
}

TEST(Bf16, RunsOnTheCpuOnlyWhenAskedFor) {
  bf16::override_for_tests(&bf16_units().front());
  EXPECT_TRUE(nn::can_run(nn::Precision::bf16, Device::cpu()));
  EXPECT_FALSE(nn::has_fast_bf16(Device::cpu()));
  bf16::override_for_tests(nullptr);
}

}  // namespace
}  // namespace whorl::test
