// Prologues and epilogues as arguments of the fused kernels, with their backward passes.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/kernels/fused/op.h>
#include <whorl/nn/ops/fused.h>

namespace whorl::nn {

kernels::upsample::Method method_of(Resize resize);

/// Returns the part of the prologue that precedes its SiLU.
Prologue without_silu(Prologue prologue);

/// Describes an input that consists of one rank's rows of a split field, with their halo.
struct HaloOverlap {
  int axis = 0;
  Index repeated_rows = 0;  ///< How many of the first rows an earlier rank has fetched too.
  float readings = 1;       ///< How many ranks fetch a row, on average.
  kernels::upsample::Cutout cutout;
  std::function<Tensor()> fetch_again;  ///< If set, backward fetches the rows again, so they are not saved.
};

/// A prologue applied to an input. It owns the tensors that a `kernels::fused::Stage` points to.
class FusedPrologue {
 public:
  /// Whether the fused kernels support this prologue on x.
  static bool is_possible(const Tensor& x, const Prologue& prologue);

  /// Computes the norm's statistics, if the prologue has a norm.
  FusedPrologue(const TensorWithStats& x, const Prologue& prologue, const HaloOverlap& overlap = {});

  kernels::fused::Stage stage() const;
  const Tensor& x() const { return x_; }
  const NormStep& norm() const { return norm_; }
  bool needs_gradient() const {
    return x_.requires_gradient() || norm_.weight.requires_gradient() || norm_.bias.requires_gradient();
  }

  /// Returns a copy to save for the backward pass, without x if x can be fetched again.
  FusedPrologue saved() const;
  /// Returns a copy with x, which is fetched again if `saved` dropped it.
  FusedPrologue restored() const;

  /// Runs the backward pass from the gradient of the prologue's result.
  void backward(const Tensor& dy) const;

  /// Runs the backward pass from the gradient of the norm's output, which `write_dz(dz, sums)` must write.
  void backward_from(const std::function<void(const Output& dz, const Output& sums)>& write_dz) const;

 private:
  void pass_through_norm(const Tensor& dz, const Tensor& means) const;

  Tensor x_;
  HaloOverlap overlap_;
  NormStep norm_;
  Tensor statistics_;
  kernels::fused::Stage settings_;
};

/// An epilogue applied to an output. It saves what its backward pass needs.
class FusedEpilogue {
 public:
  static bool is_possible(const Epilogue& epilogue) { return epilogue.activation.kind != Activation::Kind::silu; }

  /// `y` is the tensor that the kernel is about to write.
  FusedEpilogue(const Tensor& y, const Tensor& bias, const Epilogue& epilogue);

  const kernels::fused::Epilogue& ending() const { return ending_; }
  const Tensor& sums() const { return sums_; }

  /// Writes the gradients of the bias and the residual, and calls `pass_on` with that of the epilogue's input.
  void backward(const Tensor& dy, const std::function<void(const Tensor&)>& pass_on) const;

 private:
  kernels::fused::Epilogue ending_;
  Tensor y_;  // only if backward needs it
  Tensor sums_;
  Gradient dbias_;
  Gradient dresidual_;
};

}  // namespace whorl::nn
