// The matrices of a discrete Fourier transform that keeps only the lowest frequencies. With few modes, multiplying by
// them costs less than an FFT, and works for any length.
#pragma once

#include <whorl/kernels/elementwise/functions.h>

namespace whorl::kernels::fourier {

/// Fills a real matrix that acts on complex values. Its rows are (part, frequency), where the part is real or
/// imaginary.
///
/// For a real axis, its columns are the cells and the frequencies are 0 to modes - 1. For a complex axis, its columns
/// are (cell, part), and -modes to -1 follow. The transpose is the inverse transform, if `is_for_inverse` is set.
struct Basis {
  static constexpr std::string_view name = "fourier.basis";
  Index length = 1;
  Index modes = 1;
  bool is_real = false;
  bool is_for_inverse = false;
  View matrix;

  auto operands() { return std::tie(matrix); }
  constexpr const View& subject() const { return matrix; }

  constexpr Index frequencies() const { return is_real ? modes : 2 * modes; }
  constexpr Shape shape() const { return {.w = 2 * frequencies(), .c = is_real ? length : 2 * length}; }

  template <class T>
  WHORL_HOST_DEVICE T entry(Index index) const {
    const Index row = index / shape().c;
    const Index column = index % shape().c;
    const Index mode = row % frequencies();
    const Index frequency = mode < modes ? mode : length + mode - 2 * modes;
    const bool to_imaginary = row >= frequencies();
    const bool from_imaginary = !is_real && column % 2 == 1;
    const T angle = T(2 * std::numbers::pi) * T(frequency * (is_real ? column : column / 2) % length) / T(length);
    const T value =
        elementwise::sine(angle, to_imaginary == from_imaginary ? 1 : 0) * T(to_imaginary && !from_imaginary ? -1 : 1);
    // A real axis leaves out the conjugate of each frequency, which the inverse must make up for.
    const bool has_conjugate = is_real && frequency > 0 && 2 * frequency != length;
    return is_for_inverse ? value * T(has_conjugate ? 2 : 1) / T(length) : value;
  }
};

}  // namespace whorl::kernels::fourier
