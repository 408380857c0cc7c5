// Flows to start from.
#pragma once

#include <whorl/apps/les/solver.h>

#include <cstdint>
#include <functional>

namespace whorl::les {

/// The values of `velocity(x, y, z)` on the grid.
Velocity sample(Index size, const std::function<std::array<double, 3>(double, double, double)>& velocity);

/// (sin x cos y cos z, -cos x sin y cos z, 0)
Velocity taylor_green(Index size);

/// Gaussian, isotropic and without divergence, with an energy of 1/2 and a spectrum that falls as k^(-5/3).
Velocity random_flow(Index size, std::uint64_t seed);

/// The same flow on a grid of another size, with the modes that both can hold.
Velocity resampled(const Velocity& velocity, Index from, Index to);

}  // namespace whorl::les
