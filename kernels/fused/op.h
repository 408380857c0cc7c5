// Convolutions fused with the work before and after them, to save passes over memory:
//
//   y = epilogue(conv(concatenate(stage(x1), stage(x2))))
//
// A Stage is a prologue: a norm, a resize and an activation. The second stage is optional. These kernels have no
// reference variant, since float64 tensors run the unfused ops instead.
//
// Tensors must have fewer than 2^31 cells, and an up-sampled axis at most 2^15. Each `sums` operand has the layout of
// norm/op.h with one set, is optional, and is always overwritten.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/kernels/activation/op.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/upsample/axis.h>

namespace whorl::kernels::fused {

enum class Resize : std::uint8_t { none, upsample, max_pool };

/// leaky_relu(resize(batch_norm(x))). The backward pass recomputes a stage instead of saving its result. The norm's
/// output is called z, and its gradient dz.
struct Stage {
  View x;
  View statistics;  ///< Absent if there is no norm, as are `weight` and `bias`.
  View weight;
  View bias;
  Resize resize = Resize::none;
  Extent factor{1, 1, 1};  ///< For pooling, the window, which must divide the size.
  upsample::Method method = upsample::Method::nearest;
  upsample::Cutout cutout;
  Extent cropped{};  ///< The cells cut off the end of each up-sampled axis: fewer than the factor.
  float slope = 1;
  bool silu = false;  ///< If true, the stage is only a SiLU. Only the convolutions accept such a stage.

  constexpr Shape shape() const {
    return x.shape.with_space(each_axis([this](int axis) {
      if (axis == cutout.axis) return cutout.held_outputs.count;
      const Index size = x.shape.space()[axis];
      return resize == Resize::max_pool ? size / factor[axis] : size * factor[axis] - cropped[axis];
    }));
  }
  Axes<upsample::Axis> upsampling() const {
    const Extent uncropped = each_axis([this](int axis) { return shape().space()[axis] + cropped[axis]; });
    Axes<upsample::Axis> axes = upsample::axes(method, cutout, x.shape, x.shape.with_space(uncropped));
    for (int axis = 0; axis < 3; ++axis) axes[axis].outputs -= cropped[axis];
    return axes;
  }
  constexpr bool changes_values() const { return statistics.present() || slope != 1 || silu; }
  constexpr bool does_nothing() const { return !changes_values() && resize == Resize::none; }
  auto operands() { return std::tie(x, statistics, weight, bias); }
};

constexpr activation::Function identity{.kind = activation::Kind::leaky_relu, .slope = 1};

/// function(x + bias + residual)
struct Epilogue {
  View bias;                                 ///< Optional.
  View residual;                             ///< Optional.
  activation::Function function = identity;  ///< It must not be a function that `needs_input`.

  constexpr bool activates() const { return function.kind != identity.kind || function.slope != 1; }
  constexpr bool does_nothing() const { return !bias.present() && !residual.present() && !activates(); }
  auto operands() { return std::tie(bias, residual); }
};

/// y = stage(x)
struct Prepare {
  static constexpr std::string_view name = "fused.prepare";
  Stage stage;
  View y;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(y)); }
  constexpr const View& subject() const { return stage.x; }
};

/// Backpropagates dy to the norm's output as dz, and computes the norm's gradient moments. dz may alias dy if the stage
/// does not resize.
struct PrepareGradient {
  static constexpr std::string_view name = "fused.prepare_gradient";
  Stage stage;
  View dy;
  Output dz;  ///< Optional.
  Output sums;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(dy, dz, sums)); }
  constexpr const View& subject() const { return stage.x; }
  constexpr const Output& total() const { return sums; }
};

/// Backpropagates dy through the whole stage, recomputing dz. The stage must have a norm, and must not up-sample.
struct PrepareBackward {
  static constexpr std::string_view name = "fused.prepare_backward";
  Stage stage;
  View means;
  View dy;
  Output dx;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(means, dy, dx)); }
  constexpr const View& subject() const { return stage.x; }
};

/// y = epilogue(x), and `sums` receives the moments of y. y may alias x.
struct Finish {
  static constexpr std::string_view name = "fused.finish";
  View x;
  Epilogue epilogue;
  View y;
  Output sums;

  auto operands() { return std::tuple_cat(epilogue.operands(), std::tie(x, y, sums)); }
  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return sums; }
};

/// Backpropagates dy through an epilogue's activation, and sums the result into the bias's gradient.
struct FinishBackward {
  static constexpr std::string_view name = "fused.finish_backward";
  activation::Function function;
  View y;
  View dy;
  View dx;
  Output dbias;  ///< Optional.

  auto operands() { return std::tie(y, dy, dx, dbias); }
  constexpr const View& subject() const { return dy; }
  constexpr const Output& total() const { return dbias; }
};

/// A convolution's input: the result of one stage, or of two that are concatenated along the channels. Neither may
/// pool.
struct Input {
  Stage first;
  Stage second;  ///< Optional.

  constexpr bool is_joined() const { return second.x.present(); }
  constexpr Shape shape() const {
    return first.shape().with_channels(first.x.shape.c + (is_joined() ? second.x.shape.c : 0));
  }
  auto operands() { return std::tuple_cat(first.operands(), second.operands()); }
};

/// A convolution's window and boundary conditions. A transposed convolution is conv::BackwardData, so its boundary
/// conditions are those of its result.
struct Geometry {
  conv::Window window;
  Boundaries boundaries{};
  bool transposed = false;
  bool bf16 = false;  ///< Lets a CPU round float32 operands to bfloat16.

  /// Returns whether the gradient of x can be computed by reading dy with the same boundary conditions. If not, it
  /// needs a *fold*: the backward pass of padding, which adds the gradient beyond the edges of x to the cells that were
  /// copied there.
  constexpr bool needs_no_fold(const Shape& x, const Shape& y) const {
    for (int axis = 0; axis < 3; ++axis) {
      const bool repeats =
          boundaries[axis] == Boundary::periodic && x.space()[axis] == y.space()[axis] * window.stride[axis];
      if (boundaries[axis] != Boundary::zero && !repeats) return false;
    }
    return true;
  }
};

inline Settings settings_of(const Geometry& geometry, const Input& input, const Epilogue& epilogue = {}) {
  Settings settings = geometry.window.settings();
  const auto add = [&](auto... numbers) { (settings.numbers.push_back(static_cast<Index>(numbers)), ...); };
  add(geometry.boundaries[0], geometry.boundaries[1], geometry.boundaries[2], geometry.transposed);
  for (const Stage& stage : {input.first, input.second}) {
    if (!stage.x.present()) continue;
    add(stage.resize, stage.factor[0], stage.factor[1], stage.factor[2], stage.method, stage.slope != 1, stage.silu);
  }
  add(epilogue.activates() ? 1 + static_cast<Index>(epilogue.function.kind) : 0);
  return settings;
}

/// Prepare, the convolution and Finish in one kernel.
struct Conv {
  static constexpr std::string_view name = "fused.conv";
  Geometry geometry;
  Input input;
  View w;
  Epilogue epilogue;
  Output y;  ///< Always overwritten.
  Output sums;

  auto operands() { return std::tuple_cat(input.operands(), epilogue.operands(), std::tie(w, y, sums)); }
  Settings settings() const { return settings_of(geometry, input, epilogue); }
  double flops() const { return conv::flops_of(w, geometry.transposed ? input.shape() : y.shape); }
  constexpr const View& subject() const { return input.first.x; }
  constexpr const Output& total() const { return sums; }
};

/// conv::BackwardData and PrepareGradient in one kernel, for one stage of the input. `w` is that stage's part of the
/// weights.
struct ConvBackwardData {
  static constexpr std::string_view name = "fused.conv_backward_data";
  Geometry geometry;
  View dy;
  View w;
  Stage stage;  ///< It must not resize. If its x is absent, no derivative is applied.
  Output dz;
  Output sums;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(dy, w, dz, sums)); }
  Settings settings() const { return settings_of(geometry, {stage}); }
  double flops() const { return conv::flops_of(w, geometry.transposed ? dz.shape : dy.shape); }
  constexpr const View& subject() const { return dy; }
  constexpr const Output& total() const { return sums; }
};

/// Prepare and conv::BackwardWeights in one kernel.
struct ConvBackwardWeights {
  static constexpr std::string_view name = "fused.conv_backward_weights";
  Geometry geometry;
  Input input;
  View dy;
  Output dw;

  auto operands() { return std::tuple_cat(input.operands(), std::tie(dy, dw)); }
  Settings settings() const { return settings_of(geometry, input); }
  double flops() const { return conv::flops_of(dw, geometry.transposed ? input.shape() : dy.shape); }
  constexpr const View& subject() const { return dy; }
  constexpr const Output& total() const { return dw; }
};

// A plain convolution is a fused convolution with an empty stage and an empty epilogue.
inline Conv as_fused(const conv::Forward& args) {
  return {.geometry = {args.window}, .input = {{args.x}}, .w = args.w, .y = args.y};
}
inline ConvBackwardData as_fused(const conv::BackwardData& args) {
  return {.geometry = {args.window}, .dy = args.dy, .w = args.w, .dz = args.dx};
}
inline ConvBackwardWeights as_fused(const conv::BackwardWeights& args) {
  return {.geometry = {args.window}, .input = {{args.x}}, .dy = args.dy, .dw = args.dw};
}
template <class Args>
Args as_fused(const Args& args) {
  return args;
}

}  // namespace whorl::kernels::fused
