#include <whorl/apps/les/initial.h>
#include <whorl/apps/les/solver.h>
#include <whorl/core/backend/host.h>
#include <whorl/tests/support/expectations.h>

#include <cmath>

namespace whorl::les {
namespace {

using std::cos;
using std::sin;
using testing::HasSubstr;

constexpr double cfl = 0.7;

void advance(Solver& solver, double time, double courant = cfl) {
  while (solver.time() < time) solver.step_towards(time, courant);
}

void advance_evenly(Solver& solver, double time, int steps) {
  for (int step = 1; step <= steps; ++step) advance(solver, time * step / steps);
}

/// Root mean square over the grid, so NaN if any value is.
double distance(const Velocity& a, const Velocity& b) {
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) {
    for (std::size_t p = 0; p < a[axis].size(); ++p) sum += std::pow(a[axis][p] - b[axis][p], 2);
  }
  return std::sqrt(sum / static_cast<double>(a[0].size()));
}

Velocity at_rest(Index size) {
  return sample(size, [](double, double, double) { return std::array<double, 3>{}; });
}

/// By the differentiation matrix of a periodic grid, which shares nothing with the solver's transforms.
double divergence_at(const Velocity& velocity, Index size, Index point) {
  double sum = 0;
  Index stride = 1;
  for (const Field& component : velocity) {
    const Index here = point / stride % size;
    for (Index shift = 1; shift < size; ++shift) {
      const double weight =
          (shift % 2 == 1 ? 0.5 : -0.5) / std::tan(static_cast<double>(shift) * grid_spacing(size) / 2);
      sum += weight * component[point + ((here + shift) % size - here) * stride];
    }
    stride *= size;
  }
  return sum;
}

// Carried along by a uniform stream, so that the answer depends on advection too.
TEST(Solver, FollowsThePlaneTaylorGreenVortexInEachPlane) {
  constexpr double viscosity = 0.1;
  for (int a = 0; a < 3; ++a) {
    const auto exact = [a, b = (a + 1) % 3](double t) {
      return sample(8, [&](double x, double y, double z) {
        const std::array position{x - 0.3 * t, y + 0.5 * t, z - 0.7 * t};
        std::array velocity{0.3, -0.5, 0.7};
        velocity[a] += std::exp(-2 * viscosity * t) * sin(position[a]) * cos(position[b]);
        velocity[b] -= std::exp(-2 * viscosity * t) * cos(position[a]) * sin(position[b]);
        return velocity;
      });
    };
    Solver solver(8, {.viscosity = viscosity}, exact(0));
    advance_evenly(solver, 1, 100);
    EXPECT_LT(distance(solver.velocity(), exact(1)), 1e-7);
  }
}

// The first terms of the series in time of Taylor and Green (1937).
TEST(Solver, StretchesTheTaylorGreenVortexAsItsSeriesSays) {
  constexpr double viscosity = 0.01;
  constexpr double t = 1e-3;
  Solver solver(16, {.viscosity = viscosity}, taylor_green(16));
  advance(solver, t);
  const Velocity series = sample(16, [](double x, double y, double z) {
    constexpr double decay = 1 - 3 * viscosity * t;
    return std::array{decay * sin(x) * cos(y) * cos(z) - t / 8 * sin(2 * x) * cos(2 * z),
                      -decay * cos(x) * sin(y) * cos(z) - t / 8 * sin(2 * y) * cos(2 * z),
                      t / 8 * (cos(2 * x) + cos(2 * y)) * sin(2 * z)};
  });
  EXPECT_LT(distance(solver.velocity(), series), 0.1 * t * t);
}

TEST(Solver, GrowsTheTaylorGreenEnstrophyAsItsSeriesSays) {
  constexpr double viscosity = 1e-12;
  constexpr double t = 0.4;
  Solver solver(16, {.viscosity = viscosity}, taylor_green(16));
  advance_evenly(solver, t, 20);
  const double enstrophy = solver.budget().viscous / (2 * viscosity);
  EXPECT_NEAR(enstrophy, 3.0 / 8 + 5.0 / 128 * t * t + 25.0 / 8448 * std::pow(t, 4), 1e-6);
}

// Aliasing would break this. Twelve is a multiple of three, where keeping one mode too many is easy.
TEST(Solver, ConservesEnergyWithoutViscosity) {
  Solver solver(12, {}, random_flow(12, 1));
  advance_evenly(solver, 0.1, 40);
  EXPECT_NEAR(solver.budget().energy, 0.5, 1e-9);
}

TEST(Solver, BalancesEnergy) {
  for (const Physics& physics :
       {Physics{.viscosity = 0.03, .power = 0.1}, Physics{.viscosity = 0.002, .power = 0.3, .smagorinsky = 0.17}}) {
    Solver solver(16, physics, random_flow(16, 2));
    advance(solver, 0.5);
    const auto energy = [&] { return std::pow(distance(solver.velocity(), at_rest(16)), 2) / 2; };
    const double before = energy();
    advance(solver, 0.501);
    const Budget budget = solver.budget();
    advance(solver, 0.502);
    EXPECT_NEAR((energy() - before) / 0.002, physics.power - budget.viscous - budget.subgrid, 1e-6);
    EXPECT_EQ(budget.subgrid > 0.01, physics.smagorinsky > 0);
  }
}

// A shear wave u = sin z has |S| = |cos z|, and the mean of |cos|^3 is 4 / (3 pi).
TEST(Solver, HasSmagorinskysEddyViscosity) {
  Solver solver(32, {.smagorinsky = 0.2},
                sample(32, [](double, double, double z) { return std::array{sin(z), 0.0, 0.0}; }));
  const double expected = std::pow(0.2 * 3 * std::numbers::pi / 32, 2) * 4 / (3 * std::numbers::pi);
  EXPECT_NEAR(solver.budget().subgrid / expected, 1, 1e-4);
}

TEST(Solver, KeepsTheFlowFreeOfDivergence) {
  const Velocity source = sample(12, [](double x, double, double) { return std::array{sin(x), 0.0, 0.0}; });
  ASSERT_NEAR(divergence_at(source, 12, 0), 1, 1e-12);
  EXPECT_LT(distance(Solver(12, {}, source).velocity(), at_rest(12)), 1e-14);

  Solver solver(12, {.viscosity = 1e-3, .power = 0.1, .smagorinsky = 0.17}, random_flow(12, 3));
  advance(solver, 1);
  const Velocity& velocity = solver.velocity();
  for (Index point = 0; point < std::ssize(velocity[0]); ++point)
    ASSERT_NEAR(divergence_at(velocity, 12, point), 0, 1e-12);
}

TEST(Solver, IsOfThirdOrderInTime) {
  const auto solve = [](int steps) {
    Solver solver(12, {.viscosity = 0.01, .power = 0.1, .smagorinsky = 0.1}, random_flow(12, 4));
    advance_evenly(solver, 0.2, steps);
    return solver.velocity();
  };
  const Velocity middle = solve(16);
  EXPECT_NEAR(std::log2(distance(solve(8), middle) / distance(middle, solve(32))), 3, 0.1);
}

// Long enough for the forcing to amplify any rounding error that the grid does not see.
TEST(Solver, DissipatesThePowerPutInOverALongRun) {
  Solver solver(8, {.viscosity = 0.1, .power = 1, .smagorinsky = 0.2}, random_flow(8, 5));
  double dissipation = 0;
  for (int time = 20; time < 120; ++time) {
    advance(solver, time);
    const Budget budget = solver.budget();
    dissipation += (budget.viscous + budget.subgrid) / 100;
  }
  EXPECT_NEAR(dissipation, 1, 0.05);
  EXPECT_NEAR(std::pow(distance(solver.velocity(), at_rest(8)), 2) / 2, solver.budget().energy, 1e-12);
}

TEST(Solver, DependsOnTheSeedAndNotOnTheThreads) {
  const auto solve = [](std::uint64_t seed, int threads) {
    const int usual = host::threads();
    host::set_threads(threads);
    Solver solver(12, {.viscosity = 1e-3, .power = 0.1, .smagorinsky = 0.17}, random_flow(12, seed));
    advance(solver, 0.5);
    host::set_threads(usual);
    return solver.velocity();
  };
  EXPECT_EQ(distance(solve(1, 1), solve(1, 3)), 0);
  EXPECT_GT(distance(solve(1, 1), solve(2, 1)), 0.5);
}

TEST(Solver, RefusesToForceAFlowAtRest) {
  EXPECT_THAT(test::error_of([] { Solver(8, {.power = 0.1}, at_rest(8)); }), HasSubstr("initial flow has none"));
}

}  // namespace
}  // namespace whorl::les
