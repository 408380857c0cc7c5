// A Before and an After as the fused kernels take them, with their backward passes.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/kernels/fused/op.h>
#include <whorl/nn/ops/fused.h>

namespace whorl::nn {

kernels::upsample::Method method_of(Resize resize);

/// What comes before the SiLU.
Prologue without_silu(Prologue before);

/// Where x is the rows that one rank has fetched of a shared field.
struct Overlap {
  int axis = 0;
  Index repeated_rows = 0;  ///< The first ones, which an earlier rank has fetched too.
  float readings = 1;       ///< How many ranks fetch a row, on average.
  kernels::upsample::Cutout cutout;
  std::function<Tensor()> fetch_again;  ///< For data, which its owner keeps anyway.
};

/// Holds what a kernels::fused::Stage points to.
class OpenStage {
 public:
  static bool is_possible(const Tensor& x, const Prologue& before);

  /// Works out the norm's statistics.
  OpenStage(const Measured& x, const Prologue& before, const Overlap& overlap = {});

  kernels::fused::Stage stage() const;
  const Tensor& x() const { return x_; }
  const NormStep& norm() const { return norm_; }
  bool needs_gradient() const {
    return x_.requires_gradient() || norm_.weight.requires_gradient() || norm_.bias.requires_gradient();
  }

  /// Without x, if that can be fetched again, and with it.
  OpenStage for_later() const;
  OpenStage again() const;

  /// From the gradient of the stage's result.
  void backward(const Tensor& dy) const;

  /// From the gradient of the norm's output, which `write_dz(dz, sums)` provides.
  void backward_from(const std::function<void(const Output& dz, const Output& sums)>& write_dz) const;

 private:
  void pass_through_norm(const Tensor& dz, const Tensor& means) const;

  Tensor x_;
  Overlap overlap_;
  NormStep norm_;
  Tensor statistics_;
  kernels::fused::Stage settings_;
};

class OpenEnding {
 public:
  static bool is_possible(const Epilogue& after) { return after.activation.kind != Activation::Kind::silu; }

  /// For the result y, which is yet to be written.
  OpenEnding(const Tensor& y, const Tensor& bias, const Epilogue& after);

  const kernels::fused::Epilogue& ending() const { return ending_; }
  const Tensor& sums() const { return sums_; }

  /// Calls `pass_on` with the gradient of x, and gives the bias and the residual theirs.
  void backward(const Tensor& dy, const std::function<void(const Tensor&)>& pass_on) const;

 private:
  kernels::fused::Epilogue ending_;
  Tensor y_;  // only if backward needs it
  Tensor sums_;
  Gradient dbias_;
  Gradient dresidual_;
};

}  // namespace whorl::nn
