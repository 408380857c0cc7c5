// Fields in a periodic cube of side 2 pi, on a grid and as Fourier coefficients.
#pragma once

#include <whorl/core/shape.h>

#include <array>
#include <complex>
#include <memory>
#include <numbers>
#include <vector>

struct fftw_plan_s;

namespace whorl::les {

using Complex = std::complex<double>;

/// Values at the points of the grid, in the order z, y, x.
using Field = std::vector<double>;

/// The x, y and z components of a vector field's coefficient.
using Coefficient = std::array<Complex, 3>;

constexpr double grid_spacing(Index size) { return 2 * std::numbers::pi / static_cast<double>(size); }

/// Returns the highest wavenumber that Orszag's two-thirds rule keeps. No product of kept modes aliases onto one.
constexpr Index highest_wavenumber(Index size) { return (size - 1) / 3; }

struct Mode {
  std::array<double, 3> k;  ///< The wave vector, along x, y and z.
  Index offset;             ///< The mode's index in the full spectrum.

  double k_squared() const { return k[0] * k[0] + k[1] * k[1] + k[2] * k[2]; }

  /// Returns the mode's share of the mean kinetic energy, including its conjugate at -k, which is not stored.
  double energy(const Coefficient& u) const {
    return (k[0] > 0 ? 1 : 0.5) * (std::norm(u[0]) + std::norm(u[1]) + std::norm(u[2]));
  }

  /// Removes the part of `u` along k, as the pressure does.
  void project(Coefficient& u) const {
    if (offset == 0) return;
    const Complex along = (k[0] * u[0] + k[1] * u[1] + k[2] * u[2]) / k_squared();
    for (int axis = 0; axis < 3; ++axis) u[axis] -= k[axis] * along;
  }
};

/// Transforms between a grid and the modes that survive dealiasing.
class Fourier {
 public:
  /// The grid has `size` points along each axis, which must be even.
  explicit Fourier(Index size) : Fourier(size, highest_wavenumber(size)) {}
  /// Keeps the wavenumbers up to `highest`, which must be below size / 2. The modes' order depends only on `highest`.
  Fourier(Index size, Index highest);

  Index size() const { return size_; }
  Index points() const { return size_ * size_ * size_; }
  const std::vector<Mode>& modes() const { return modes_; }

  /// Fills `field` from the series whose coefficient for `modes()[m]` is `coefficient(m)`, which many threads call.
  template <class Source>
  void to_grid(Field& field, const Source& coefficient) {
    clear_spectrum();
#pragma omp parallel for
    for (std::size_t m = 0; m < modes_.size(); ++m) spectrum_[modes_[m].offset] = coefficient(m);
    transform_backward(field);
  }

  /// Calls `take(m, coefficient)` for each mode of a field, from many threads.
  template <class Sink>
  void to_modes(const Field& field, const Sink& take) {
    transform_forward(field);
    const double scale = 1 / static_cast<double>(points());
#pragma omp parallel for
    for (std::size_t m = 0; m < modes_.size(); ++m) take(m, scale * spectrum_[modes_[m].offset]);
  }

  /// The modes with no wavenumber along x are stored twice, at k and at -k. Makes each pair conjugate.
  void make_real(std::vector<Coefficient>& coefficients) const;

 private:
  struct DestroyPlan {
    void operator()(fftw_plan_s* plan) const;
  };
  using Plan = std::unique_ptr<fftw_plan_s, DestroyPlan>;
  struct Plans {
    Plan x, y, z;
  };

  void clear_spectrum();
  void transform_forward(const Field& field);
  void transform_backward(Field& field);
  void transform_along_z(const Plan& plan);

  Index size_;
  Index highest_;
  Index row_;    ///< Coefficients along x.
  Index plane_;  ///< Coefficients along y and x.
  std::vector<Mode> modes_;
  std::vector<Complex> spectrum_;
  Plans forward_;
  Plans backward_;
};

}  // namespace whorl::les
