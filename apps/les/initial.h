// Initial conditions.
#pragma once

#include <whorl/apps/les/solver.h>

#include <cstdint>
#include <functional>

namespace whorl::les {

/// Returns the values of `velocity(x, y, z)` on the grid.
Velocity sample(Index size, const std::function<std::array<double, 3>(double, double, double)>& velocity);

/// Returns the Taylor-Green vortex, (sin x cos y cos z, -cos x sin y cos z, 0).
Velocity taylor_green(Index size);

/// Returns a Gaussian, isotropic, divergence-free flow with an energy of 1/2 and a spectrum that falls as k^(-5/3).
Velocity random_flow(Index size, std::uint64_t seed);

/// Returns the flow on a grid of another size, keeping the modes that both grids can hold.
Velocity resampled(const Velocity& velocity, Index from, Index to);

}  // namespace whorl::les
