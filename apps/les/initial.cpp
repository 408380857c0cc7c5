#include <whorl/apps/les/initial.h>
#include <whorl/core/random.h>

#include <algorithm>
#include <cmath>

namespace whorl::les {

Velocity sample(Index size, const std::function<std::array<double, 3>(double, double, double)>& velocity) {
  const auto position = [&](Index index) { return static_cast<double>(index % size) * grid_spacing(size); };
  Velocity flow;
  for (Field& component : flow) component.resize(size * size * size);
#pragma omp parallel for
  for (Index p = 0; p < size * size * size; ++p) {
    const auto value = velocity(position(p), position(p / size), position(p / size / size));
    for (int axis = 0; axis < 3; ++axis) flow[axis][p] = value[axis];
  }
  return flow;
}

Velocity taylor_green(Index size) {
  return sample(size, [](double x, double y, double z) {
    return std::array{std::sin(x) * std::cos(y) * std::cos(z), -std::cos(x) * std::sin(y) * std::cos(z), 0.0};
  });
}

Velocity random_flow(Index size, std::uint64_t seed) {
  Fourier fourier(size);
  const std::vector<Mode>& modes = fourier.modes();
  std::vector<Coefficient> coefficients(modes.size());

  // Filtering noise on the grid gives the coefficients the symmetry of a real field.
  Field noise(fourier.points());
  for (int axis = 0; axis < 3; ++axis) {
    const Random random = Random(seed).fork(axis);
#pragma omp parallel for
    for (std::size_t p = 0; p < noise.size(); ++p) noise[p] = random.normal(p);
    fourier.to_modes(noise, [&](std::size_t m, Complex value) {
      const double k_squared = modes[m].k_squared();
      coefficients[m][axis] = value * std::sqrt(k_squared) * std::pow(1 + k_squared, -17.0 / 12);  // von Karman's
    });
  }

  double energy = 0;
  for (std::size_t m = 0; m < modes.size(); ++m) {
    modes[m].project(coefficients[m]);
    energy += modes[m].energy(coefficients[m]);
  }
  const double scale = std::sqrt(0.5 / energy);
  Velocity flow;
  for (int axis = 0; axis < 3; ++axis) {
    fourier.to_grid(flow[axis], [&](std::size_t m) { return scale * coefficients[m][axis]; });
  }
  return flow;
}

Velocity resampled(const Velocity& velocity, Index from, Index to) {
  const Index highest = std::min(from, to) / 2 - 1;
  Fourier source(from, highest);
  Fourier target(to, highest);
  std::vector<Complex> coefficients(source.modes().size());
  Velocity flow;
  for (int axis = 0; axis < 3; ++axis) {
    source.to_modes(velocity[axis], [&](std::size_t m, Complex value) { coefficients[m] = value; });
    target.to_grid(flow[axis], [&](std::size_t m) { return coefficients[m]; });
  }
  return flow;
}

}  // namespace whorl::les
