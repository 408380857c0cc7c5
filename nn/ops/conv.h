#pragma once

#include <whorl/nn/modules/module.h>
#include <whorl/nn/ops/fused.h>
#include <whorl/nn/ops/resize.h>

#include <numbers>
#include <optional>

namespace whorl::nn {

struct ConvGeometry {
  Extent stride{1, 1, 1};
  Padding padding;
  Boundaries boundaries{};
};

/// A convolution's weights. It computes in the type of its input.
struct Filter {
  // NOLINTNEXTLINE(google-explicit-constructor): any tensor will do
  Filter(Tensor values, Tensor rounded = {}, bool tf32 = false)
      : values(std::move(values)), rounded(std::move(rounded)), tf32(tf32) {}

  Tensor values;
  Tensor rounded;  ///< Optional: saves rounding them for a bfloat16 input.
  bool tf32;
  bool bf16 = false;  ///< Lets a CPU round the float32 input and weights to bfloat16.
};

/// Cross-correlation with weights of shape (output channels, depth, height, width, input channels).
Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry = {});

/// The transpose of `conv` with the same weights and geometry. Each axis grows to
/// (size - 1) * stride + kernel - padding before - padding after.
Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry = {});

/// finish(conv(prepare(x))), in one kernel where that is faster.
Measured fused_conv(const Measured& x, const Prologue& before, const Filter& filter, const ConvGeometry& geometry,
                    const Tensor& bias, const Epilogue& after);

struct ConvOptions {
  int dimensions = 2;  ///< 2 for planes and 3 for volumes.
  Extent kernel = cube(dimensions, 3);
  Extent stride{1, 1, 1};
  std::optional<Padding> padding;  ///< If absent, (kernel - 1) / 2 before and kernel / 2 after.
  Boundaries boundaries{};
  bool bias = true;
  float gain = std::numbers::inv_sqrt3_v<float>;  ///< About what the starting weights scale a signal by.
};

class Conv : public Module {
 public:
  Conv(Index inputs, Index outputs, const ConvOptions& options = {}) : Conv(inputs, outputs, options, false) {}

  Tensor forward(const Tensor& x) override { return between({}, x, {}).values; }

  /// With its neighbours: `conv.between({.norm = norm.step(), .slope = 0.2F}, x, {.residual = skip})`.
  Measured between(const Prologue& before, const Measured& x, const Epilogue& after = {});

  /// The same for the input `concatenate(first, second)`, which is never stored.
  Measured joining(const Source& first, const Source& second, const Epilogue& after = {});

  /// `(*this)(mine) + other(theirs)` as one convolution, which writes the result once but copies the weights. The
  /// layers may differ only in their input channels.
  Tensor plus(const Source& mine, const Conv& other, const Source& theirs);

 protected:
  Conv(Index inputs, Index outputs, const ConvOptions& options, bool transposed);

 private:
  Tensor bias() const { return bias_ != nullptr ? bias_->value : Tensor(); }
  Measured apply(std::vector<Source> sources, Filter filter, const Tensor& bias, Epilogue after) const;

  ConvGeometry geometry_;
  bool transposed_;
  Variable* weight_ = nullptr;
  Variable* bias_ = nullptr;
};

class ConvTranspose : public Conv {
 public:
  ConvTranspose(Index inputs, Index outputs, const ConvOptions& options = {}) : Conv(inputs, outputs, options, true) {}
};

}  // namespace whorl::nn
