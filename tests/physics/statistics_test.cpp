// Each statistic, on a field for which it is known.
#include <whorl/core/random.h>
#include <whorl/physics/gradients.h>
#include <whorl/physics/profiles.h>
#include <whorl/physics/spectra.h>
#include <whorl/tests/support/expectations.h>
#include <whorl/tests/support/fields.h>

#include <numeric>

namespace whorl::physics {
namespace {

using test::fields_of;
using test::Place;
using testing::DoubleNear;
using testing::Each;
using testing::FloatNear;
using testing::Pointwise;

constexpr double pi = std::numbers::pi;
const std::vector<io::AxisSet> uvw{{false, false, true}, {false, true, false}, {true, false, false}};

std::vector<double> spaced(Index count, double length) {
  std::vector<double> positions(count);
  for (Index i = 0; i < count; ++i) positions[i] = length * static_cast<double>(i) / static_cast<double>(count);
  return positions;
}

double energy_in(const Spectrum& spectrum) {
  return std::reduce(spectrum.energy.begin(), spectrum.energy.end()) * spectrum.wavenumbers[0];
}

TEST(Spectra, PutAWavesEnergyAtItsWavenumber) {
  const Grid grid{{{{0}, spaced(5, 1), spaced(15, 4 * pi)}}, {.periodic = {false, false, true}}};
  const Fields wave = fields_of(
      {2, 1, 5, 15, 2}, [&](Place at) { return at.c == 0 ? 7 + 3 * std::sin(2 * grid.positions[2][at.x]) : 100; });
  const Spectrum spectrum = spectrum_along(wave, grid, std::array<Index, 2>{0, 1}, 2);
  EXPECT_THAT(spectrum.wavenumbers, Pointwise(DoubleNear(1e-12), {0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5}));
  EXPECT_THAT(spectrum.energy, Pointwise(DoubleNear(1e-5), {0.0, 0.0, 0.0, 9.0 / 4 / 0.5, 0.0, 0.0, 0.0}));
}

TEST(Spectra, OfAnAxisWithEdgesKeepTheEnergyAndDoNotLeak) {
  const Grid grid{{{{0}, {0}, spaced(128, 2 * pi)}}};
  const Fields wave = fields_of({.w = 128}, [&](Place at) { return std::cos(10.5 * grid.positions[2][at.x]); });
  const Spectrum spectrum = spectrum_along(wave, grid, std::array<Index, 1>{0}, 2);
  EXPECT_NEAR(energy_in(spectrum), 0.25, 1e-3);
  EXPECT_LT(spectrum.energy[40], 1e-8);  // 1e-5 without the window
}

TEST(Spectra, LeaveOutLinesThatCrossAMask) {
  const Grid grid{{{{0}, spaced(4, 1), spaced(8, 2 * pi)}}, {.periodic = {false, true, true}}};
  const Fields wave = fields_of(
      {1, 1, 4, 8, 1}, [&](Place at) { return at.y == 2 && at.x < 3 ? NAN : 2 * std::sin(grid.positions[2][at.x]); });
  const std::array<Index, 1> channel{0};
  EXPECT_THAT(spectrum_along(wave, grid, channel, 2).energy, Pointwise(DoubleNear(1e-6), {1.0, 0.0, 0.0, 0.0}));
  EXPECT_THAT(shell_spectrum(wave, grid, channel).energy, testing::IsEmpty());
}

TEST(Spectra, OverShellsAddUpToTheEnergyOfNoise) {
  const Grid grid{{spaced(6, 1), spaced(7, 2), spaced(8, 3)}, {.periodic = {true, true, true}}};
  Index next = 0;
  const Fields noise = fields_of({1, 6, 7, 8, 1}, [&](Place) { return Random(1).normal(next++); });
  const Fields about_mean = fluctuations(noise, {true, true, true});
  const double energy =
      std::inner_product(about_mean.values.begin(), about_mean.values.end(), about_mean.values.begin(), 0.0) / 2 / 336;
  EXPECT_NEAR(energy_in(shell_spectrum(noise, grid, std::array<Index, 1>{0})), energy, 1e-6);
}

class TaylorGreen : public testing::Test {
 protected:
  Grid grid{{spaced(8, 2 * pi), spaced(12, 2 * pi), spaced(10, 2 * pi)}, {.periodic = {true, true, true}, .odd = uvw}};
  Fields vortex = fields_of({1, 8, 12, 10, 3}, [&](Place at) {
    const double x = grid.positions[2][at.x];
    const double y = grid.positions[1][at.y];
    return std::array{std::sin(x) * std::cos(y), -std::cos(x) * std::sin(y), 0.0}[at.c] *
           std::cos(grid.positions[0][at.z]);
  });
};

TEST_F(TaylorGreen, HasAnEighthOfEnergyInTheSecondShell) {
  const Spectrum spectrum = shell_spectrum(vortex, grid, std::array<Index, 3>{0, 1, 2});
  EXPECT_NEAR(spectrum.energy[1], 0.125, 1e-7);
  EXPECT_NEAR(energy_in(spectrum), 0.125, 1e-7);
}

TEST_F(TaylorGreen, HasNoDivergenceAndKnownGradients) {
  const VelocityGradients gradients(vortex, grid);
  ASSERT_EQ(gradients.divergence.size(), 960);
  EXPECT_THAT(gradients.divergence, Each(FloatNear(0, 1e-6F)));
  const Distribution longitudinal(gradients.longitudinal, 1);
  EXPECT_NEAR(longitudinal.rms, std::sqrt(2.0 / 8 / 3), 1e-6);
  EXPECT_NEAR(longitudinal.flatness, 1.5 * std::pow(1.5, 3), 1e-5);
  EXPECT_NEAR(Distribution(gradients.transverse, 1).rms, std::sqrt(4.0 / 8 / 6), 1e-6);
}

TEST(Derivatives, OfAParabolaAreExactOnAStretchedFallingAxisUpToItsEdges) {
  const Grid grid{{{{0}, {4, 2, 1.5, 0.25, 0}, {0, 3}}}, {.odd = uvw}};
  const auto y = [&](Place at) { return grid.positions[1][at.y]; };
  const Fields flow =
      fields_of({1, 1, 5, 2, 2}, [&](Place at) { return at.c == 1 ? y(at) * y(at) : 5 * grid.positions[2][at.x]; });
  EXPECT_THAT(VelocityGradients(flow, grid).divergence,
              Pointwise(FloatNear(1e-5F), fields_of({1, 1, 5, 2, 1}, [&](Place at) { return 5 + 2 * y(at); }).values));
}

TEST(Derivatives, LeaveOutOnlyTheNeighboursOfAMaskedCell) {
  const Grid grid{{{{0}, {0}, spaced(8, 8)}}, {.periodic = {false, false, true}}};
  const std::vector<float> slopes =
      derivative(fields_of({.w = 8}, [](Place at) { return at.x == 0 ? NAN : static_cast<float>(at.x); }), grid, 0, 2);
  EXPECT_THAT(slopes, Pointwise(testing::NanSensitiveFloatEq(), {NAN, NAN, 1.F, 1.F, 1.F, 1.F, 1.F, NAN}));
}

TEST(Distribution, OfAnExponentialHasItsMomentsAndDensity) {
  constexpr int count = 200'000;
  std::vector<float> values{NAN};
  for (int i = 0; i < count; ++i) values.push_back(static_cast<float>(-3 * std::log((i + 0.5) / count)));
  const Distribution found(values, 3);
  EXPECT_NEAR(found.rms, 3 * std::sqrt(2), 1e-3);
  EXPECT_NEAR(found.skewness, 2, 0.01);
  EXPECT_NEAR(found.flatness, 9, 0.1);
  ASSERT_EQ(Distribution::centre_of(44), 1);
  EXPECT_NEAR(found.density[44], (std::exp(-0.875) - std::exp(-1.125)) / 0.25, 1e-4);
  EXPECT_EQ(found.density[39], 0);
}

TEST(Profiles, OfAShearFlowWithAWave) {
  // u = 10 y + y cos x and v = -cos x / 2, so that <u'v'> = -y / 4.
  const auto flow = [](double gain, double bias) {
    return fields_of({1, 1, 3, 16, 2}, [=](Place at) {
      const double wave = gain * std::cos(pi * static_cast<double>(at.x) / 8);
      return bias + (at.c == 0 ? (10 + wave) * static_cast<double>(at.y) : -wave / 2);
    });
  };
  const io::AxisSet averaged = averaged_axes({1, 1, 3, 16, 2}, {.periodic = {false, false, true}}, 1);
  const Fields truth = fluctuations(flow(1, 0), averaged);
  EXPECT_THAT(mean_profile(flow(1, 0), 0, 1), Pointwise(DoubleNear(1e-5), {0.0, 10.0, 20.0}));
  EXPECT_THAT(product_profile(truth, 0, 0, 1), Pointwise(DoubleNear(1e-5), {0.0, 0.5, 2.0}));
  EXPECT_THAT(product_profile(truth, 0, 1, 1), Pointwise(DoubleNear(1e-5), {0.0, -0.25, -0.5}));
  EXPECT_THAT(relative_error_profile(truth, fluctuations(flow(0.8, 3), averaged), 0, 1),
              Pointwise(testing::NanSensitiveDoubleNear(1e-5), {double{NAN}, 0.2, 0.2}));
}

TEST(Profiles, DoNotTakeASteadyVariationForAFluctuation) {
  const Shape shape{16, 1, 2, 5, 1};
  const Fields flow = fields_of(
      shape, [](Place at) { return at.x == 4 && at.y == 0 ? NAN : static_cast<float>(100 * at.x + at.n % 2); });
  EXPECT_THAT(product_profile(fluctuations(flow, averaged_axes(shape, {}, 1)), 0, 0, 1), Each(DoubleNear(0.25, 1e-6)));
  EXPECT_EQ(averaged_axes(shape.with_samples(1), {}, 1), (io::AxisSet{true, false, true}));
}

}  // namespace
}  // namespace whorl::physics
