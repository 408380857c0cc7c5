// A transform is three passes of one-dimensional ones, which skip the lines that dealiasing empties. Threads share
// out the lines, and FFTW plans without timing anything, so results do not depend on the threads or the machine's load.
#include <fftw3.h>
#include <whorl/apps/les/fourier.h>
#include <whorl/core/check.h>

#include <algorithm>

namespace whorl::les {
namespace {

fftw_complex* as_fftw(Complex* values) { return reinterpret_cast<fftw_complex*>(values); }

Index wrap(Index wavenumber, Index size) { return (wavenumber + size) % size; }

}  // namespace

void Fourier::DestroyPlan::operator()(fftw_plan_s* plan) const { fftw_destroy_plan(plan); }

Fourier::Fourier(Index size, Index highest) : size_(size), highest_(highest), row_(size / 2 + 1), plane_(size * row_) {
  // FFTW reuses a plan only on arrays that are aligned alike, and planes of an odd size are not.
  require(size >= 4 && size % 2 == 0, "A grid needs an even number of points, 4 or more, not {}.", size);
  spectrum_.resize(size * plane_);

  modes_.reserve((2 * highest + 1) * (2 * highest + 1) * (highest + 1));
  for (Index z = -highest; z <= highest; ++z) {
    for (Index y = -highest; y <= highest; ++y) {
      for (Index x = 0; x <= highest; ++x) {
        modes_.push_back({.k = {static_cast<double>(x), static_cast<double>(y), static_cast<double>(z)},
                          .offset = wrap(z, size) * plane_ + wrap(y, size) * row_ + x});
      }
    }
  }

  Field plane(size * size);
  fftw_complex* spectrum = as_fftw(spectrum_.data());
  const auto plan_columns = [&](Index stride, int sign) {
    const fftw_iodim64 line{size, stride, stride};
    const fftw_iodim64 lines{highest + 1, 1, 1};
    return Plan(fftw_plan_guru64_dft(1, &line, 1, &lines, spectrum, spectrum, sign, FFTW_ESTIMATE));
  };
  const fftw_iodim64 row{size, 1, 1};
  const fftw_iodim64 rows_forward{size, size, row_};
  const fftw_iodim64 rows_backward{size, row_, size};
  forward_.x = Plan(fftw_plan_guru64_dft_r2c(1, &row, 1, &rows_forward, plane.data(), spectrum, FFTW_ESTIMATE));
  forward_.y = plan_columns(row_, FFTW_FORWARD);
  forward_.z = plan_columns(plane_, FFTW_FORWARD);
  backward_.x = Plan(fftw_plan_guru64_dft_c2r(1, &row, 1, &rows_backward, spectrum, plane.data(), FFTW_ESTIMATE));
  backward_.y = plan_columns(row_, FFTW_BACKWARD);
  backward_.z = plan_columns(plane_, FFTW_BACKWARD);
}

void Fourier::make_real(std::vector<Coefficient>& coefficients) const {
  const std::size_t line = highest_ + 1;
  for (std::size_t m = 0; m < modes_.size() / 2; m += line) {
    for (int axis = 0; axis < 3; ++axis)
      coefficients[m][axis] = std::conj(coefficients[modes_.size() - line - m][axis]);
  }
}

void Fourier::clear_spectrum() {
#pragma omp parallel for
  for (Index z = 0; z < size_; ++z) std::fill_n(&spectrum_[z * plane_], plane_, Complex{});
}

void Fourier::transform_along_z(const Plan& plan) {
#pragma omp parallel for
  for (Index y = -highest_; y <= highest_; ++y) {
    fftw_complex* lines = as_fftw(&spectrum_[wrap(y, size_) * row_]);
    fftw_execute_dft(plan.get(), lines, lines);
  }
}

void Fourier::transform_forward(const Field& field) {
  require(std::ssize(field) == points(), "A field of {} values does not fit a grid of {}^3.", field.size(), size_);
#pragma omp parallel for
  for (Index z = 0; z < size_; ++z) {
    fftw_complex* plane = as_fftw(&spectrum_[z * plane_]);
    // FFTW leaves the input of this transform alone, but does not declare it const.
    fftw_execute_dft_r2c(forward_.x.get(), const_cast<double*>(&field[z * size_ * size_]), plane);
    fftw_execute_dft(forward_.y.get(), plane, plane);
  }
  transform_along_z(forward_.z);
}

void Fourier::transform_backward(Field& field) {
  field.resize(points());
  transform_along_z(backward_.z);
#pragma omp parallel for
  for (Index z = 0; z < size_; ++z) {
    fftw_complex* plane = as_fftw(&spectrum_[z * plane_]);
    fftw_execute_dft(backward_.y.get(), plane, plane);
    fftw_execute_dft_c2r(backward_.x.get(), plane, &field[z * size_ * size_]);
  }
}

}  // namespace whorl::les
