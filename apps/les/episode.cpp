#include <whorl/apps/les/episode.h>
#include <whorl/apps/les/initial.h>
#include <whorl/apps/rl/start_states.h>
#include <whorl/core/check.h>

#include <algorithm>
#include <cmath>

namespace whorl::les {
namespace {

/// Returns the fraction of the resolved energy that is not divergence-free.
double compressible_share(const Velocity& velocity, Index size) {
  Fourier fourier(size);
  std::vector<Coefficient> coefficients(fourier.modes().size());
  for (int axis = 0; axis < 3; ++axis)
    fourier.to_modes(velocity[axis], [&](std::size_t m, Complex value) { coefficients[m][axis] = value; });
  double before = 0;
  double after = 0;
  for (std::size_t m = 0; m < coefficients.size(); ++m) {
    const Mode& mode = fourier.modes()[m];
    before += mode.energy(coefficients[m]);
    mode.project(coefficients[m]);
    after += mode.energy(coefficients[m]);
  }
  return before > 0 ? 1 - after / before : 0;
}

}  // namespace

Velocity read_start_state(const std::string& name, Index size) {
  const rl::StartState start(name);
  const io::Dataset data = start.open();
  require(start.sample ? *start.sample < data.size() : data.size() == 1,
          "{0} holds {1} states. Name one, from {0}:0 to {0}:{2}.", start.file, data.size(), data.size() - 1);
  const Index sample = start.sample.value_or(0);
  const Extent extent = data.extent(sample);
  const Index stored_size = extent[0];
  require(data.channels().size() == 3 && extent == cube(3, stored_size) && stored_size >= 4 && stored_size % 2 == 0,
          "{} has {} channels of {}, but a start state is u, v and w in a cube with an even number of points.", name,
          data.channels().size(), to_string(extent));

  const std::string letters = data.space_letters();
  const Extent strides =
      each_axis([&](int axis) { return static_cast<Index>(std::pow(stored_size, letters[axis] - 'x')); });
  Velocity velocity;
  for (Field& component : velocity) component.resize(volume(extent));
  Index cell = 0;
  data.scan(sample, [&](std::span<const double> values) {
    for (std::size_t i = 0; i < values.size(); i += 3, ++cell) {
      const Index point = cell / stored_size / stored_size * strides[0] +
                          cell / stored_size % stored_size * strides[1] + cell % stored_size * strides[2];
      for (int axis = 0; axis < 3; ++axis) velocity[axis][point] = values[i + axis];
    }
  });
  velocity = resampled(velocity, stored_size, size);
  const double share = compressible_share(velocity, size);
  require(share < 0.05,
          "{} is not an incompressible, periodic flow when its axes are read as {}: {:.0f}% of its energy has a "
          "divergence. "
          "If they lie otherwise, say so with whorl convert --axes.",
          name, letters, 100 * share);
  return velocity;
}

Episode::Episode(const Parameters& parameters, const Velocity& start)
    : parameters_(parameters),
      solver_(parameters.size, {.viscosity = parameters.viscosity, .energy = parameters.energy}, start),
      sampling_(
          parameters.elements_along_axis() * parameters.points,
          std::min(highest_wavenumber(parameters.size), parameters.elements_along_axis() * parameters.points / 2 - 1)),
      state_(3 * sampling_.points()) {
  solver_.mixing_lengths_squared();
  const double highest = sampling_.modes().back().k[0];
  for (std::size_t m = 0; m < solver_.modes().size(); ++m) {
    if (std::ranges::all_of(solver_.modes()[m].k, [&](double k) { return std::abs(k) <= highest; }))
      sampled_.push_back(m);
  }
  const Index along = parameters.elements_along_axis();
  const Index n = parameters.points;
  for (Index cell = 0; cell < n * n * n; ++cell) {
    for (Index element = 0; element < parameters.elements; ++element) {
      const Index x = element % along * n + cell / n / n;
      const Index y = element / along % along * n + cell / n % n;
      const Index z = element / along / along * n + cell % n;
      sources_.push_back((z * sampling_.size() + y) * sampling_.size() + x);
    }
  }
}

std::span<const float> Episode::state() {
  float* next = state_.data();
  for (int axis = 0; axis < 3; ++axis) {
    sampling_.to_grid(component_, [&](std::size_t m) {
      const bool passes = sampling_.modes()[m].k_squared() >= parameters_.high_pass * parameters_.high_pass;
      return passes ? solver_.coefficients()[sampled_[m]][axis] : Complex();
    });
    for (const std::uint32_t source : sources_) *next++ = static_cast<float>(component_[source]);
  }
  return state_;
}

void Episode::advance(std::span<const double> constants) {
  require(std::ssize(constants) == parameters_.elements, "There are {} actions for {} elements.", constants.size(),
          parameters_.elements);
  for (const double constant : constants)
    require(constant >= 0 && constant <= 1, "An action is {}, but Cs lies between 0 and 1.", constant);
  const Index along = parameters_.elements_along_axis();
  const Index edge = parameters_.size / along;
  const double width = grid_spacing(sampling_.size());
  auto next = solver_.mixing_lengths_squared().begin();
  for (Index row = 0; row < parameters_.size * parameters_.size; ++row) {
    const Index first = (row / parameters_.size / edge * along + row % parameters_.size / edge) * along;
    for (const double constant : constants.subspan(first, along))
      next = std::fill_n(next, edge, std::pow(constant * width, 2));
  }
  if (2 * actions_taken_ >= parameters_.actions) solver_.set_viscosity(parameters_.later_viscosity);
  const double end = static_cast<double>(++actions_taken_) * parameters_.interval;
  while (solver_.time() < end) solver_.step_towards(end, parameters_.cfl);
}

}  // namespace whorl::les
