// whorl-les as an environment.
#include <whorl/apps/les/episode.h>
#include <whorl/apps/les/initial.h>
#include <whorl/apps/les/spectrum.h>
#include <whorl/tests/support/expectations.h>

#include <cmath>

namespace whorl::les {
namespace {

using std::cos;
using std::sin;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

constexpr Parameters tiny{.size = 12, .elements = 8, .points = 4, .energy = 0, .actions = 2};

std::array<double, 3> waves(double x, double y, double z) { return {sin(y), 2 * cos(2 * z), 3 * sin(3 * x)}; }

TEST(Spectrum, CountsWavesAcrossXTwiceForFlexi) {
  const Solver solver(12, {}, sample(12, waves));
  EXPECT_THAT(spectrum_of(solver, Convention::textbook), Pointwise(DoubleNear(1e-12), std::vector{0.25, 1.0, 2.25}));
  EXPECT_THAT(spectrum_of(solver, Convention::flexi), Pointwise(DoubleNear(1e-12), std::vector{0.5, 2.0, 2.25}));
}

TEST(Episode, SendsTheFlowAtEachElementsPoints) {
  Episode episode(tiny, sample(tiny.size, waves));
  const std::span<const float> state = episode.state();
  ASSERT_EQ(state.size(), 3 * 64 * 8);
  for (std::size_t at = 0; at < state.size(); ++at) {
    const auto [variable, i, j, k, element] = std::array{at / 512, at / 128 % 4, at / 32 % 4, at / 8 % 4, at % 8};
    const auto place = [](std::size_t point) { return static_cast<double>(point) * grid_spacing(8); };
    const auto exact = waves(place(element % 2 * 4 + i), place(element / 2 % 2 * 4 + j), place(element / 4 * 4 + k));
    ASSERT_NEAR(state[at], exact[variable], 1e-6) << at;
  }
}

TEST(Episode, LeavesTheLargeScalesOutOfTheState) {
  Parameters filtered = tiny;
  filtered.high_pass = 2;
  Episode whole(tiny, sample(tiny.size, waves));
  Episode small(filtered, sample(tiny.size, waves));
  EXPECT_THAT(small.state().first(512), testing::Each(testing::FloatNear(0, 1e-6F)));
  EXPECT_TRUE(std::ranges::equal(small.state().subspan(512), whole.state().subspan(512),
                                 [](float a, float b) { return std::abs(a - b) < 1e-6F; }));
}

TEST(Episode, ChangesItsViscosityHalfway) {
  Parameters changing = tiny;
  changing.later_viscosity = 0.5;
  const auto shear = [](double, double y, double) { return std::array{sin(y), 0.0, 0.0}; };
  Episode episode(changing, sample(tiny.size, shear));
  while (!episode.is_over()) episode.advance(std::vector(8, 0.0));
  EXPECT_NEAR(episode.solver().budget().energy, 0.25 * std::exp(-2 * (1e-3 + 0.5) * 0.1), 1e-6);
}

TEST(Episode, GivesEachElementItsOwnConstant) {
  Episode episode(tiny, sample(tiny.size, waves));
  episode.advance(std::vector{0.0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07});
  const Field& lengths = episode.solver().mixing_lengths_squared();
  for (Index point = 0; point < std::ssize(lengths); ++point) {
    const Index element = point % 12 / 6 + 2 * (point / 12 % 12 / 6) + 4 * (point / 144 / 6);
    ASSERT_NEAR(std::sqrt(lengths[point]), 0.01 * static_cast<double>(element) * grid_spacing(8), 1e-12);
  }
  EXPECT_EQ(episode.solver().time(), 0.1);
  EXPECT_THAT(test::error_of([&] { episode.advance(std::vector(7, 0.1)); }), HasSubstr("7 actions for 8 elements"));
  EXPECT_THAT(test::error_of([&] { episode.advance(std::vector<double>(8, NAN)); }), HasSubstr("between 0 and 1"));
}

// Here an element's spacing is the filter's width of a solver with one constant.
TEST(Episode, WithEqualConstantsIsThePlainModel) {
  const Velocity start = random_flow(tiny.size, 1);
  Episode episode(tiny, start);
  Solver plain(tiny.size, {.viscosity = tiny.viscosity, .smagorinsky = 0.2}, start);
  while (!episode.is_over()) {
    episode.solver().prepare_step();
    episode.advance(std::vector(8, 0.2));
    while (plain.time() < episode.solver().time()) plain.step_towards(episode.solver().time(), tiny.cfl);
  }
  EXPECT_THAT(episode.solver().velocity()[0], Pointwise(DoubleNear(1e-12), plain.velocity()[0]));
}

TEST(LinearForcing, BringsAFlowWithoutLossesToItsEnergy) {
  Solver solver(8, {.energy = 1.2}, random_flow(8, 1));
  EXPECT_NEAR(solver.budget().injection, 2 * 0.5 * (1.2 / 0.5 - 1) / 0.4, 1e-9);
  while (solver.time() < 3) solver.step_towards(3, 0.3);
  EXPECT_NEAR(solver.budget().energy, 1.2, 1e-3);
}

}  // namespace
}  // namespace whorl::les
