// What stands before and after a convolution, in as few passes over memory as may be:
//
//   y = ending(conv(stage(x)))
//
// Their reference is the ops that they replace, which is what float64 runs.
// Tensors have fewer than 2^31 cells, and an axis that is up-sampled has at most 2^15. `sums` are those of norm/op.h
// for one set, always optional and always overwritten.
#pragma once

#include <whorl/kernels/activation/op.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/upsample/op.h>

namespace whorl::kernels::fused {

enum class Resize : std::uint8_t { none, upsample, max_pool };

/// leaky_relu(resize(batch_norm(x))). Backward computes it again instead of keeping it.
struct Stage {
  View x;
  View statistics;  ///< With `weight` and `bias`, absent if there is no norm.
  View weight;
  View bias;
  Resize resize = Resize::none;
  Extent factor{1, 1, 1};  ///< A pooling window divides the size.
  upsample::Method method = upsample::Method::nearest;
  upsample::Cutout cutout;
  float slope = 1;

  constexpr Shape shape() const {
    return x.shape.with_space(each_axis([this](int axis) {
      if (axis == cutout.axis) return cutout.held_outputs.count;
      return resize == Resize::max_pool ? x.shape.space()[axis] / factor[axis] : x.shape.space()[axis] * factor[axis];
    }));
  }
  constexpr bool changes_values() const { return statistics.present() || slope != 1; }
  constexpr bool does_nothing() const { return !changes_values() && resize == Resize::none; }
  auto operands() { return std::tie(x, statistics, weight, bias); }
};

constexpr activation::Function identity{.kind = activation::Kind::leaky_relu, .slope = 1};

/// function(x + bias + residual)
struct Ending {
  View bias;                                 ///< Optional.
  View residual;                             ///< Optional.
  activation::Function function = identity;  ///< Not one that needs its input for backward.

  constexpr bool activates() const { return function.kind != identity.kind || function.slope != 1; }
  constexpr bool does_nothing() const { return !bias.present() && !residual.present() && !activates(); }
  auto operands() { return std::tie(bias, residual); }
};

inline Settings settings_of(const conv::Window& window, const Stage& stage, const Ending& ending = {}) {
  Settings settings = window.settings();
  settings.numbers.insert(settings.numbers.end(),
                          {static_cast<Index>(stage.resize), stage.factor[0], stage.factor[1], stage.factor[2],
                           static_cast<Index>(stage.method), stage.slope != 1 ? 1 : 0,
                           ending.activates() ? 1 + static_cast<Index>(ending.function.kind) : 0});
  return settings;
}

struct Prepare {
  static constexpr std::string_view name = "fused.prepare";
  Stage stage;
  View y;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(y)); }
  constexpr const View& subject() const { return stage.x; }
};

/// Takes dy back to the norm's output, as dz, and sums that for the norm. dz may be dy if the size stays.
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

/// Takes dy all the way back, computing dz again. For a stage with a norm that does not up-sample.
struct PrepareBackward {
  static constexpr std::string_view name = "fused.prepare_backward";
  Stage stage;
  View means;
  View dy;
  Output dx;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(means, dy, dx)); }
  constexpr const View& subject() const { return stage.x; }
};

/// y may be x. The sums are the moments of y.
struct Finish {
  static constexpr std::string_view name = "fused.finish";
  View x;
  Ending ending;
  View y;
  Output sums;

  auto operands() { return std::tuple_cat(ending.operands(), std::tie(x, y, sums)); }
  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return sums; }
};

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

/// Prepare, conv::Forward and Finish. In all three directions, the stage does not pool.
struct Conv {
  static constexpr std::string_view name = "fused.conv";
  conv::Window window;
  Stage stage;
  View w;
  Ending ending;
  Output y;  ///< Always overwritten.
  Output sums;

  auto operands() { return std::tuple_cat(stage.operands(), ending.operands(), std::tie(w, y, sums)); }
  Settings settings() const { return settings_of(window, stage, ending); }
  double flops() const { return conv::flops_of(w, y); }
  constexpr const View& subject() const { return stage.x; }
  constexpr const Output& total() const { return sums; }
};

/// conv::BackwardData and PrepareGradient, for a stage that keeps the size.
struct ConvBackwardData {
  static constexpr std::string_view name = "fused.conv_backward_data";
  conv::Window window;
  View dy;
  View w;
  Stage stage;
  Output dz;
  Output sums;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(dy, w, dz, sums)); }
  Settings settings() const { return settings_of(window, stage); }
  double flops() const { return conv::flops_of(w, dy); }
  constexpr const View& subject() const { return dy; }
  constexpr const Output& total() const { return sums; }
};

/// Prepare and conv::BackwardWeights.
struct ConvBackwardWeights {
  static constexpr std::string_view name = "fused.conv_backward_weights";
  conv::Window window;
  Stage stage;
  View dy;
  Output dw;

  auto operands() { return std::tuple_cat(stage.operands(), std::tie(dy, dw)); }
  Settings settings() const { return settings_of(window, stage); }
  double flops() const { return conv::flops_of(dw, dy); }
  constexpr const View& subject() const { return dy; }
  constexpr const Output& total() const { return dw; }
};

}  // namespace whorl::kernels::fused
