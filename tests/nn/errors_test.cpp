// The measures of error, against values worked out by hand.
#include <gtest/gtest.h>
#include <whorl/nn/infer/errors.h>

#include <cmath>

namespace whorl::nn {
namespace {

using Values = std::vector<float>;

/// One sample of one channel, with this standard deviation and this error in every value.
struct Wave {
  float std;
  float error;
  float mean = 0;
  int copies = 1;
};

Errors errors_of(const std::vector<Wave>& waves) {
  ErrorTable table(1);
  for (const auto& [std, error, mean, copies] : waves) {
    for (int i = 0; i < copies; ++i)
      table.add(SampleErrors(1).add(Values{mean - std, mean + std}, Values{mean - std + error, mean + std + error}));
  }
  return table.gather().front().channels.front();
}

Evaluation evaluation_of(const SampleErrors& sample) {
  ErrorTable table(std::ssize(sample.channels()));
  table.add(sample);
  return table.gather().front();
}

TEST(Errors, AreInPhysicalUnitsAndLeaveAConstantChannelOutOfTheRatios) {
  // Physically, the first channel is 8, 12 and comes back as 10, 12. The second is 5, 5 and comes back as 5, 8.
  const Evaluation found =
      evaluation_of(SampleErrors(2, {.offset = {10, 5}, .scale = {2, 1}}).add(Values{-1, 0, 1, 0}, Values{0, 0, 1, 3}));
  EXPECT_DOUBLE_EQ(found.overall.mse, (4 + 9) / 4.0);
  EXPECT_DOUBLE_EQ(found.overall.max_error, 3);
  EXPECT_DOUBLE_EQ(found.overall.vrmse, std::sqrt(2 / 4.0));
  EXPECT_DOUBLE_EQ(found.overall.psnr, 10 * std::log10(4 * 4 / 2.0));
  EXPECT_TRUE(std::isnan(found.channels[1].vrmse) && std::isnan(found.channels[1].psnr));
}

TEST(Errors, OneFaultyValueDoesNotMakeTheOtherSamplesLookConstant) {
  for (const int samples : {4, 60}) {
    ErrorTable table(1);
    for (int sample = 0; sample < samples; ++sample) {
      Values truth(400);
      for (std::size_t i = 0; i < truth.size(); ++i) truth[i] = i % 2 == 0 ? 1 : -1;
      Values guess = truth;
      for (float& value : guess) value += 0.25F;
      if (sample == 2) truth[7] = 1e7F;
      table.add(SampleErrors(1).add(truth, guess));
    }
    EXPECT_NEAR(table.gather().front().overall.vrmse, (0.25 * (samples - 1) + 1) / samples, 1e-3);
  }
}

TEST(Errors, OverallRatiosDoNotDependOnUnitsOrOffsets) {
  for (const io::Normalization& units : {io::Normalization{}, {.offset = {1e9, -3}, .scale = {1e-3, 1e6}}}) {
    const Errors found =
        evaluation_of(SampleErrors(2, units).add(Values{-1, -1, 1, 1}, Values{-0.5, -0.75, 1.5, 1.25})).overall;
    EXPECT_NEAR(found.vrmse, (0.5 + 0.25) / 2, 1e-12);
    EXPECT_NEAR(found.psnr, -10 * std::log10((0.25 / 4 + 0.0625 / 4) / 2), 1e-3);
  }
}

TEST(Errors, OrdinarySamplesAreEachScaledByTheirOwnSpread) {
  const Errors found = errors_of({{.std = 1, .error = 1}, {.std = 16, .error = 1, .mean = 4096}});
  EXPECT_DOUBLE_EQ(found.vrmse, (1 + 1 / 16.0) / 2);
  EXPECT_EQ(found.nearly_constant, 0);
  EXPECT_DOUBLE_EQ(errors_of({{.std = 0x1p-20, .error = 0x1p-21}}).vrmse, 0.5) << "one sample is its own measure";
}

TEST(Errors, SamplesAtRestNeitherDominateNorHideAnError) {
  for (const float noise : {0.F, 1e-6F, 1e-2F}) {
    for (const int at_rest : {1, 5, 40}) {
      const Wave moving{.std = 2, .error = 0.25, .copies = 10};
      const Errors same = errors_of({moving, {.std = noise, .error = 0.25, .copies = at_rest}});
      EXPECT_NEAR(same.vrmse, 0.125, 1e-6);
      EXPECT_EQ(same.nearly_constant, at_rest);
      const Errors worse = errors_of({moving, {.std = noise, .error = 8, .copies = at_rest}});
      EXPECT_NEAR(worse.vrmse, 0.125, 1e-6);
      EXPECT_NEAR(worse.nearly_constant_error, 4, 1e-6);
    }
  }
  EXPECT_NEAR(errors_of({{.std = 2, .error = 0.25}, {.std = 1e-6, .error = 0.25, .copies = 999}}).vrmse, 0.125, 1e-6);
}

TEST(Errors, TheTailOfADecayDoesNotDominate) {
  std::vector<Wave> decay;
  decay.reserve(30);
  for (int i = 0; i < 30; ++i) decay.push_back({.std = std::ldexp(1.F, -i), .error = 1 / 64.F});
  // The usual standard deviation is 1/2, and the samples from 1/64 on are nearly constant.
  EXPECT_NEAR(errors_of(decay).vrmse, (1 + 2 + 4 + 8 + 16 + 32) / 64.0 / 6, 1e-6);
}

TEST(Errors, AWildSampleDoesNotHideTheErrorsOfTheOthers) {
  EXPECT_DOUBLE_EQ(errors_of({{.std = 1, .error = 0.5, .copies = 20}, {.std = 256, .error = 128}}).vrmse, 0.5);
}

TEST(Errors, UniformSamplesAreMeasuredAgainstTheirDifferences) {
  EXPECT_DOUBLE_EQ(errors_of({{.std = 0, .error = 1, .mean = 2}, {.std = 0, .error = 1, .mean = 10}}).vrmse, 0.25);
}

TEST(Errors, PiecesAddUpToTheWholeAndMaskedValuesDoNotCount) {
  SampleErrors sample(1);
  sample.add(Values{1, NAN}, Values{2, NAN}).add(Values{NAN}, Values{1e9}).add(Values{5}, Values{4});
  ErrorTable table(1);
  table.add(sample);
  table.add(SampleErrors(1).add(Values{NAN}, Values{7}));
  const Evaluation found = table.gather().front();
  EXPECT_EQ(found.samples, 2);
  EXPECT_DOUBLE_EQ(found.overall.vrmse, 0.5);
  EXPECT_DOUBLE_EQ(found.overall.max_error, 1);
}

TEST(Errors, AGuessThatIsNotFiniteNeverDropsOut) {
  for (const float guess : {NAN, INFINITY}) {
    // The guess is in the constant channel.
    const Errors found = evaluation_of(SampleErrors(2).add(Values{-1, 0, 1, 0}, Values{-1, guess, 1, 0})).overall;
    for (const double figure : {found.mse, found.vrmse, found.max_error, -found.psnr}) EXPECT_EQ(figure, HUGE_VAL);
  }
}

}  // namespace
}  // namespace whorl::nn
