#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/fused_steps.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/resize.h>
#include <whorl/nn/ops/split.h>

namespace whorl::nn {
namespace {

Tensor resized(const Tensor& x, Resize resize, const Extent& factor) {
  switch (resize) {
    case Resize::upsample_nearest: return upsample_nearest(x, factor);
    case Resize::upsample_linear: return upsample_linear(x, factor);
    case Resize::upsample_to_corners: return upsample_linear(x, factor, /*align_corners=*/true);
    case Resize::max_pool: return max_pool(x, factor);
    case Resize::none: break;
  }
  return x;
}

}  // namespace

Tensor prepare(const Measured& x, const Prologue& before) {
  if (before.silu) return silu(prepare(x, without_silu(before)));
  const bool only_crops = !before.norm && before.resize == Resize::none && before.slope == 1;
  const bool resizes_parts = x.values.partition() && before.resize != Resize::none;
  if (only_crops || !OpenStage::is_possible(x.values, before) ||
      (resizes_parts && (before.resize != Resize::max_pool || before.crop))) {
    Tensor y = x.values;
    if (before.norm) y = batch_norm(y, before.norm->weight, before.norm->bias, before.norm->options);
    y = resized(y, before.resize, before.factor);
    if (before.crop) y = crop(y, {}, *before.crop);
    if (before.slope == 1) return y;
    return before.slope == 0 ? relu(y) : leaky_relu(y, before.slope);
  }
  if (resizes_parts) return split::prepare(x, before);
  const OpenStage open(x, before);
  const Tensor y = x.values.sibling(open.stage().shape());
  kernels::run(kernels::fused::Prepare{.stage = open.stage(), .y = y});
  return record(y, {open.x(), open.norm().weight, open.norm().bias}, [open](const Tensor& dy) { open.backward(dy); });
}

Measured finish(const Tensor& x, const Tensor& bias, const Epilogue& after) {
  if (!OpenEnding::is_possible(after)) return after.activation(finish(x, bias, {.residual = after.residual}).values);
  const bool does_nothing =
      !bias.defined() && !after.residual.defined() && after.activation.kind == Activation::Kind::none;
  if (does_nothing || !fuses(x)) {
    Tensor y = bias.defined() ? add_bias(x, bias) : x;
    if (after.residual.defined()) y = add(y, after.residual);
    return after.activation(y);
  }
  const Tensor y = x.sibling(x.shape());
  const OpenEnding open(y, bias, after);
  kernels::run(kernels::fused::Finish{.x = x, .epilogue = open.ending(), .y = y, .sums = open.sums()});
  const auto backward = [open, dx = Gradient(x)](const Tensor& dy) {
    open.backward(dy, [&](const Tensor& gradient) { pass_gradient(dx, gradient); });
  };
  return {record(y, {x, bias, after.residual}, backward), open.sums()};
}

}  // namespace whorl::nn
