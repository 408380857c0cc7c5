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

Tensor prepare(const TensorWithStats& x, const Prologue& prologue) {
  if (prologue.silu) return silu(prepare(x, without_silu(prologue)));
  const bool only_crops = !prologue.norm && prologue.resize == Resize::none && prologue.slope == 1;
  const bool resizes_parts = x.values.partition() && prologue.resize != Resize::none;
  if (only_crops || !FusedPrologue::is_possible(x.values, prologue) ||
      (resizes_parts && (prologue.resize != Resize::max_pool || prologue.crop))) {
    Tensor y = x.values;
    if (prologue.norm) y = batch_norm(y, prologue.norm->weight, prologue.norm->bias, prologue.norm->options);
    y = resized(y, prologue.resize, prologue.factor);
    if (prologue.crop) y = crop(y, {}, *prologue.crop);
    if (prologue.slope == 1) return y;
    return prologue.slope == 0 ? relu(y) : leaky_relu(y, prologue.slope);
  }
  if (resizes_parts) return split_domain::prepare(x, prologue);
  const FusedPrologue open(x, prologue);
  const Tensor y = x.values.sibling(open.stage().shape());
  kernels::run(kernels::fused::Prepare{.stage = open.stage(), .y = y});
  return record_by_sample(y, {open.x(), open.norm().weight, open.norm().bias},
                          [open](const Tensor& dy) { open.backward(dy); });
}

TensorWithStats finish(const Tensor& x, const Tensor& bias, const Epilogue& epilogue) {
  if (!FusedEpilogue::is_possible(epilogue))
    return epilogue.activation(finish(x, bias, {.residual = epilogue.residual}).values);
  const bool does_nothing =
      !bias.defined() && !epilogue.residual.defined() && epilogue.activation.kind == Activation::Kind::none;
  if (does_nothing || !fuses(x)) {
    Tensor y = bias.defined() ? add_bias(x, bias) : x;
    if (epilogue.residual.defined()) y = add(y, epilogue.residual);
    return epilogue.activation(y);
  }
  const Tensor y = x.sibling(x.shape());
  const FusedEpilogue open(y, bias, epilogue);
  kernels::run(kernels::fused::Finish{.x = x, .epilogue = open.ending(), .y = y, .sums = open.sums()});
  const auto backward = [open, dx = Gradient(x)](const Tensor& dy) {
    open.backward(dy, [&](const Tensor& gradient) { pass_gradient(dx, gradient); });
  };
  return {record_by_sample(y, {x, bias, epilogue.residual}, backward), open.sums()};
}

}  // namespace whorl::nn
