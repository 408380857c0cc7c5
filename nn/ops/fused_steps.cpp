#include <whorl/core/check.h>
#include <whorl/dist/parallel/halo.h>
#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/sum/op.h>
#include <whorl/nn/ops/fused_steps.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/nn/ops/norm_steps.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/resize.h>

namespace whorl::nn {

namespace fused = kernels::fused;
using kernels::run;

kernels::upsample::Method method_of(Resize resize) {
  using kernels::upsample::Method;
  if (resize == Resize::upsample_to_corners) return Method::linear_corners;
  return resize == Resize::upsample_linear ? Method::linear : Method::nearest;
}

Prologue without_silu(Prologue prologue) {
  require(prologue.slope == 1, "prepare: expected a slope or SiLU, not both.");
  prologue.silu = false;
  return prologue;
}

bool FusedPrologue::is_possible(const Tensor& x, const Prologue& prologue) {
  if (prologue.silu && (prologue.norm || prologue.resize != Resize::none || prologue.slope != 1)) return false;
  if (prologue.crop) {
    if (prologue.resize != Resize::upsample_nearest) return false;
    require_positive("prepare", "factor", prologue.factor);
    if (each_axis([&](int axis) { return divide_up((*prologue.crop)[axis], prologue.factor[axis]); }) != extent_of(x))
      return false;
  }
  if (prologue.resize == Resize::none) return fuses(x);
  require_positive("prepare", "factor", prologue.factor);
  if (prologue.resize != Resize::max_pool) return fuses(x, prologue.factor);
  return fuses(x) && each_axis([&](int axis) { return extent_of(x)[axis] % prologue.factor[axis]; }) == Extent{};
}

FusedPrologue::FusedPrologue(const TensorWithStats& x, const Prologue& prologue, const HaloOverlap& overlap)
    : x_(x.values),
      overlap_(overlap),
      settings_{.method = method_of(prologue.resize),
                .cutout = overlap.cutout,
                .slope = function_of(Activation::leaky(prologue.slope)).slope,
                .silu = prologue.silu} {
  if (prologue.resize != Resize::none) {
    settings_.resize = prologue.resize == Resize::max_pool ? fused::Resize::max_pool : fused::Resize::upsample;
    settings_.factor = prologue.factor;
  }
  for (int axis = 0; prologue.crop && axis < 3; ++axis)
    settings_.cropped[axis] = x_.shape().space()[axis] * prologue.factor[axis] - (*prologue.crop)[axis];
  if (!prologue.norm) return;
  norm_ = over_parts(*prologue.norm, x_);
  check_batch_norm(x_, norm_);
  statistics_ = statistics_of(x_, x.sums, batch_layout(x_.shape().c), norm_.options);
}

fused::Stage FusedPrologue::stage() const {
  fused::Stage stage = settings_;
  stage.x = x_;
  stage.statistics = statistics_;
  stage.weight = norm_.weight;
  stage.bias = norm_.bias;
  return stage;
}

FusedPrologue FusedPrologue::saved() const {
  FusedPrologue kept = *this;
  if (overlap_.fetch_again) kept.x_ = {};
  return kept;
}

FusedPrologue FusedPrologue::restored() const {
  FusedPrologue whole = *this;
  if (!x_.defined()) whole.x_ = overlap_.fetch_again();
  return whole;
}

void FusedPrologue::backward(const Tensor& dy) const {
  // After up-sampling dz is small and costly to compute, so it is stored. Otherwise computing it twice is cheaper.
  if (!statistics_.defined() || settings_.resize == fused::Resize::upsample) {
    backward_from([&](const Output& dz, const Output& sums) {
      run(fused::PrepareGradient{.stage = stage(), .dy = dy, .dz = dz, .sums = sums});
    });
    return;
  }
  const kernels::norm::Layout layout = batch_layout(x_.shape().c);
  const Tensor sums = empty_sums(layout, x_.device());
  run(fused::PrepareGradient{.stage = stage(), .dy = dy, .sums = sums});
  pass_to_parameters(sums, layout, norm_);
  if (!x_.requires_gradient()) return;
  const Tensor means = gradient_means(sums, layout, norm_);
  run(fused::PrepareBackward{.stage = stage(), .means = means, .dy = dy, .dx = Gradient(x_).output()});
}

void FusedPrologue::backward_from(const std::function<void(const Output&, const Output&)>& write_dz) const {
  const Gradient dx(x_);
  if (!statistics_.defined()) {
    write_dz(dx.output(), {});
    return;
  }
  const kernels::norm::Layout layout = batch_layout(x_.shape().c);
  const Tensor sums = empty_sums(layout, x_.device());
  const Tensor dz = x_.sibling(x_.shape());
  write_dz(dz, sums);
  pass_to_parameters(sums, layout, norm_);
  if (!dx) return;
  pass_through_norm(dz, gradient_means(sums, layout, norm_));
  pass_gradient(dx, dz);
}

// The means' terms must reach each row of the field once, however many ranks have fetched it.
void FusedPrologue::pass_through_norm(const Tensor& dz, const Tensor& means) const {
  const auto apply = [&](const Tensor& x, const Tensor& gradient) {
    run(kernels::norm::ApplyBackward{.layout = batch_layout(x.shape().c),
                                     .x = x,
                                     .statistics = statistics_,
                                     .weight = norm_.weight,
                                     .means = means,
                                     .dy = gradient,
                                     .dx = gradient});
  };
  const Range repeated{.count = overlap_.repeated_rows};
  Tensor repeated_dz;
  if (repeated.count > 0) {
    repeated_dz = dz.sibling(dist::with_rows(dz.shape(), overlap_.axis, repeated.count));
    dist::copy_rows(overlap_.axis, dz, repeated, repeated_dz, 0);
  }
  if (overlap_.readings != 1) run(kernels::arithmetic::Scale{.x = means, .factor = overlap_.readings, .y = means});
  apply(x_, dz);
  if (repeated.count == 0) return;
  zero(means);
  apply(repeated_dz, repeated_dz);  // without the means, x plays no part
  dist::copy_rows(overlap_.axis, repeated_dz, repeated, dz, 0);
}

FusedEpilogue::FusedEpilogue(const Tensor& y, const Tensor& bias, const Epilogue& epilogue)
    : ending_{.bias = bias, .residual = epilogue.residual, .function = function_of(epilogue.activation)},
      dbias_(bias),
      dresidual_(epilogue.residual) {
  if (bias.defined()) require_per_channel("finish", y, bias);
  if (epilogue.residual.defined()) require_same_shape("finish", y, epilogue.residual);
  if (ending_.activates()) y_ = y;
  if (epilogue.measure) sums_ = empty_sums(batch_layout(y.shape().c), y.device());
}

void FusedEpilogue::backward(const Tensor& dy, const std::function<void(const Tensor&)>& pass_on) const {
  const Output dbias = dbias_ ? dbias_.output() : Output();
  const Tensor dx = ending_.activates() ? dy.sibling(dy.shape()) : dy;
  if (ending_.activates()) {
    run(fused::FinishBackward{.function = ending_.function, .y = y_, .dy = dy, .dx = dx, .dbias = dbias});
  } else if (dbias_) {
    run(kernels::sum::Channels{.x = dy, .sums = dbias});
  }
  pass_on(dx);
  pass_gradient(dresidual_, dx);
}

}  // namespace whorl::nn
