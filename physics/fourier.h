// One-dimensional fast Fourier transforms.
#pragma once

#include <complex>
#include <memory>
#include <vector>

namespace whorl::physics {

using Complex = std::complex<double>;

/// Transforms in place, at any length. The inverse divides by the length.
class Fourier {
 public:
  Fourier();
  ~Fourier();
  Fourier(const Fourier&) = delete;
  Fourier& operator=(const Fourier&) = delete;

  void forward(std::vector<Complex>& values);
  void inverse(std::vector<Complex>& values);

 private:
  struct Plans;
  std::unique_ptr<Plans> plans_;
};

/// Returns the signed frequency of the Fourier coefficient at `index`, from -length / 2 to length / 2.
constexpr double waves_of(std::ptrdiff_t index, std::ptrdiff_t length) {
  return static_cast<double>(2 * index <= length ? index : index - length);
}

}  // namespace whorl::physics
