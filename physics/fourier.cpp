#include <whorl/physics/fourier.h>

#include <unsupported/Eigen/FFT>

namespace whorl::physics {

struct Fourier::Plans {
  Eigen::FFT<double> fft;  // KissFFT's algorithm
  std::vector<Complex> result;
};

Fourier::Fourier() : plans_(std::make_unique<Plans>()) {}
Fourier::~Fourier() = default;

void Fourier::forward(std::vector<Complex>& values) {
  if (values.size() < 2) return;
  plans_->fft.fwd(plans_->result, values);
  values.swap(plans_->result);
}

void Fourier::inverse(std::vector<Complex>& values) {
  if (values.size() < 2) return;
  plans_->fft.inv(plans_->result, values);
  values.swap(plans_->result);
}

}  // namespace whorl::physics
