// Convolution and transposed convolution, as functions and as layers.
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
  Extent dilation{1, 1, 1};
  Index groups = 1;  ///< Each group of the outputs sees only its group of the inputs.

  bool is_plain() const { return groups == 1 && dilation == cube(3, 1); }  ///< Internal.
};

/// A convolution's weights, and how its operands may be rounded. The result has the type of the input.
struct Filter {
  // NOLINTNEXTLINE(google-explicit-constructor): any tensor will do
  Filter(Tensor values, Tensor rounded = {}, bool tf32 = false)
      : values(std::move(values)), rounded(std::move(rounded)), tf32(tf32) {}

  Tensor values;
  Tensor rounded;     ///< An optional bfloat16 copy of `values`, which saves a cast for a bfloat16 input.
  bool tf32;          ///< Lets a GPU round float32 operands to TF32.
  bool bf16 = false;  ///< Lets a CPU round the float32 input and weights to bfloat16.
};

/// Returns the cross-correlation with weights of shape (output channels, depth, height, width, input channels of a
/// group).
Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry = {});

/// Applies the transpose of `conv` with the same weights and geometry. Each axis grows to
/// (size - 1) * stride + kernel - padding before - padding after.
Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry = {});

/// Returns `finish(conv(prepare(x)))`, computed in one kernel where that is faster.
TensorWithStats fused_conv(const TensorWithStats& x, const Prologue& prologue, const Filter& filter,
                           const ConvGeometry& geometry, const Tensor& bias, const Epilogue& epilogue);

struct ConvOptions {
  int dimensions = 2;  ///< 2 for planes and 3 for volumes.
  Extent kernel = cube(dimensions, 3);
  Extent stride{1, 1, 1};
  std::optional<Padding> padding;  ///< If absent, what keeps the size: half of it before, and the rest after.
  Boundaries boundaries{};
  bool bias = true;
  float gain = std::numbers::inv_sqrt3_v<float>;  ///< The starting weights scale a signal by about this.
  Extent dilation{1, 1, 1};
  Index groups = 1;  ///< As many groups as inputs make a depthwise convolution.
};

class Conv : public Module {
 public:
  Conv(Index inputs, Index outputs, const ConvOptions& options = {}) : Conv(inputs, outputs, options, false) {}

  Tensor forward(const Tensor& x) override { return between({}, x, {}).values; }

  /// Convolves with a prologue and an epilogue fused in:
  /// `conv.between({.norm = norm.step(), .slope = 0.2F}, x, {.residual = skip})`.
  TensorWithStats between(const Prologue& prologue, const TensorWithStats& x, const Epilogue& epilogue = {});

  /// Does the same for the input `concatenate(first, second)`, without storing that concatenation.
  TensorWithStats joining(const Source& first, const Source& second, const Epilogue& epilogue = {});

  /// Returns `(*this)(input) + other(other_input)` as one convolution, which writes the result once but copies the
  /// weights. The layers may differ only in their input channels.
  Tensor plus(const Source& input, const Conv& other, const Source& other_input);

 protected:
  Conv(Index inputs, Index outputs, const ConvOptions& options, bool transposed, bool stores_kernel_axes = true);

 private:
  Tensor bias() const { return bias_ != nullptr ? bias_->value : Tensor(); }
  TensorWithStats apply(std::vector<Source> sources, Filter filter, const Tensor& bias, Epilogue epilogue) const;

  ConvGeometry geometry_;
  bool transposed_;
  Variable* weight_ = nullptr;
  Variable* bias_ = nullptr;
};

class ConvTranspose : public Conv {
 public:
  ConvTranspose(Index inputs, Index outputs, const ConvOptions& options = {}) : Conv(inputs, outputs, options, true) {}
};

struct LinearOptions {
  bool bias = true;
  float gain = ConvOptions().gain;
};

/// Mixes each cell's channels. To mix all of a sample's values, reshape it to one cell first.
class Linear : public Conv {
 public:
  Linear(Index inputs, Index outputs, const LinearOptions& options = {})
      : Conv(inputs, outputs, {.kernel = {1, 1, 1}, .bias = options.bias, .gain = options.gain}, false,
             /*stores_kernel_axes=*/false) {}
};

}  // namespace whorl::nn
