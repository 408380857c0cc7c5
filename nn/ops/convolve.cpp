#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/convolve.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/split.h>

#include <algorithm>

namespace whorl::nn {
namespace {

namespace fused = kernels::fused;
using kernels::run;

/// Applies the part of a prologue that cannot be fused, and returns a source with the rest.
Source as_stage(const Source& source) {
  const auto& [x, prologue] = source;
  if (FusedPrologue::is_possible(x.values, prologue) && prologue.resize != Resize::max_pool) return source;
  if (prologue.silu) return {.x = prepare(x, without_silu(prologue)), .prologue = {.silu = true}};
  return {.x = prepare(x, prologue)};
}

/// Returns the largest factor by which up-sampling and a transposed stride enlarge each axis of the source.
Extent growth_of(const Source& source, const Convolution& convolution) {
  const bool upsamples = source.prologue.resize != Resize::none && source.prologue.resize != Resize::max_pool;
  return each_axis([&](int axis) {
    return (upsamples ? source.prologue.factor[axis] : 1) *
           (convolution.transposed ? convolution.geometry.stride[axis] : 1);
  });
}

fused::Geometry geometry_of(const Convolution& convolution) {
  const auto boundary = [&geometry = convolution.geometry](int axis) {
    const bool is_padded = geometry.padding.before[axis] + geometry.padding.after[axis] > 0;
    return is_padded ? geometry.boundaries[axis] : Boundary::zero;
  };
  return {.window = convolution.window(),
          .boundaries = each_axis(boundary),
          .transposed = convolution.transposed,
          .bf16 = convolution.filter.bf16};
}

fused::Input input_of(const std::vector<FusedPrologue>& stages) {
  return {.first = stages[0].stage(), .second = stages.size() > 1 ? stages[1].stage() : fused::Stage()};
}

/// Returns the weights that multiply a range of the input's channels.
Tensor weights_of_channels(const Tensor& w, bool transposed, Range channels) {
  if (!transposed) return take_channels(w, channels.first, channels.count);
  const Shape part = w.shape().with_samples(channels.count);
  const Index first = w.shape().offset(channels.first, 0, 0, 0);
  return take_channels(w.alias({.c = w.size()}), first, part.size()).alias(part);
}

void pass_to_stage(const fused::Geometry& geometry, const Tensor& dy, const Tensor& w, const FusedPrologue& open) {
  const fused::Stage stage = open.stage();
  if (stage.resize == fused::Resize::none) {
    open.backward_from([&](const Output& dz, const Output& sums) {
      const fused::Stage gate = stage.does_nothing() ? fused::Stage() : stage;
      run(fused::ConvBackwardData{.geometry = geometry, .dy = dy, .w = w, .stage = gate, .dz = dz, .sums = sums});
    });
    return;
  }
  const Tensor upsampled = dy.sibling(stage.shape());
  run(fused::ConvBackwardData{.geometry = geometry, .dy = dy, .w = w, .dz = upsampled});
  open.backward(upsampled);
}

void pass_back(const fused::Geometry& geometry, const Tensor& dy, const Tensor& w, const Gradient& dw,
               std::vector<FusedPrologue> stages) {
  for (FusedPrologue& open : stages) open = open.restored();
  if (dw) run(fused::ConvBackwardWeights{.geometry = geometry, .input = input_of(stages), .dy = dy, .dw = dw.output()});
  Range channels;
  for (const FusedPrologue& open : stages) {
    channels = {.first = channels.end(), .count = open.x().shape().c};
    if (open.needs_gradient()) pass_to_stage(geometry, dy, weights_of_channels(w, geometry.transposed, channels), open);
  }
}

}  // namespace

void Convolution::check(const Tensor& x, Index channels) const {
  const Tensor& w = filter.values;
  require_together(name(), x, w);
  require(w.dtype() != DType::bfloat16, "{}: the weights cannot be bfloat16, since their gradient is not.", name());
  const Index inputs = transposed ? w.shape().n : w.shape().c * geometry.groups;
  require(!transposed || geometry.is_plain(), "conv_transpose takes no groups and no dilation.");
  require(geometry.groups > 0 && w.shape().n % geometry.groups == 0, "conv: {} groups do not divide {} outputs.",
          geometry.groups, w.shape().n);
  require_positive(name(), "dilation", geometry.dilation);
  require(channels == inputs, "{}: expected {} channels, but the input has the shape {}.", name(), inputs,
          x.shape().with_channels(channels));
  require_positive(name(), "stride", geometry.stride);
  require(std::ranges::min(geometry.padding.before) >= 0 && std::ranges::min(geometry.padding.after) >= 0,
          "{}: padding cannot be negative.", name());
}

Shape Convolution::result_for(const Shape& input) const {
  const Shape& w = filter.values.shape();
  const Extent size = each_axis([&](int axis) {
    const Index padding = geometry.padding.before[axis] + geometry.padding.after[axis];
    if (transposed) return (input.space()[axis] - 1) * geometry.stride[axis] + w.space()[axis] - padding;
    require(input.space()[axis] + padding >= w.space()[axis],
            "conv: weights of shape {} reach beyond the padded input of shape {}.", w, input);
    return (input.space()[axis] + padding - w.space()[axis]) / geometry.stride[axis] + 1;
  });
  require_positive(name(), "size left after the padding", size);
  return Shape::of(input.n, size, transposed ? w.c : w.n);
}

kernels::conv::Window Convolution::window() const {
  return {.stride = geometry.stride, .padding = geometry.padding.before, .tf32 = filter.tf32};
}

Tensor Convolution::weights_for(const Tensor& x) const {
  const bool is_at_hand = x.dtype() == DType::bfloat16 && filter.rounded.defined();
  return is_at_hand ? filter.rounded : cast(filter.values.detached(), x.dtype());
}

TensorWithStats convolve(std::vector<Source> sources, const Convolution& convolution) {
  Index channels = 0;
  for (const Source& source : sources) {
    require_alike(convolution.name(), sources[0].x.values, source.x.values);
    channels += source.x.values.shape().c;
  }
  convolution.check(sources[0].x.values, channels);

  const auto is_fusable = [&](const Source& source) { return fuses(source.x.values, growth_of(source, convolution)); };
  if (!convolution.geometry.is_plain() || !std::ranges::all_of(sources, is_fusable))
    return convolve_unfused(sources, convolution);
  if (!FusedEpilogue::is_possible(convolution.epilogue)) {
    Convolution linear = convolution;
    linear.epilogue = {.residual = convolution.epilogue.residual};
    return convolution.epilogue.activation(convolve(std::move(sources), linear).values);
  }
  std::ranges::transform(sources, sources.begin(), as_stage);
  if (sources[0].x.values.partition()) return split_domain::convolve(sources, convolution);

  std::vector<FusedPrologue> stages;
  stages.reserve(sources.size());
  for (const auto& [x, prologue] : sources) stages.emplace_back(x, prologue);
  return convolve(stages, convolution);
}

TensorWithStats convolve(const std::vector<FusedPrologue>& stages, const Convolution& convolution) {
  const FusedPrologue& first = stages.front();
  const FusedPrologue& last = stages.back();
  require(first.stage().shape().with_channels(1) == last.stage().shape().with_channels(1),
          "{}: the parts of its input, {} and {}, may differ only in channels.", convolution.name(),
          first.stage().shape(), last.stage().shape());
  const fused::Geometry geometry = geometry_of(convolution);
  const fused::Input input = input_of(stages);
  const Tensor w = convolution.weights_for(first.x());
  const Tensor y = first.x().sibling(convolution.result_for(input.shape()));
  const FusedEpilogue end(y, convolution.bias, convolution.epilogue);
  run(fused::Conv{.geometry = geometry, .input = input, .w = w, .epilogue = end.ending(), .y = y, .sums = end.sums()});

  std::vector<FusedPrologue> kept = stages;
  for (FusedPrologue& open : kept) open = open.saved();
  const auto backward = [geometry, kept, end, w, dw = Gradient(convolution.filter.values)](const Tensor& dy) {
    end.backward(dy, [&](const Tensor& gradient) { pass_back(geometry, gradient, w, dw, kept); });
  };
  return {
      record_by_sample(y,
                       {first.x(), first.norm().weight, first.norm().bias, last.x(), last.norm().weight,
                        last.norm().bias, convolution.filter.values, convolution.bias, convolution.epilogue.residual},
                       backward),
      end.sums()};
}

TensorWithStats convolve_unfused(const std::vector<Source>& sources, const Convolution& convolution) {
  const auto& [filter, geometry, transposed, bias, epilogue] = convolution;
  Tensor x = prepare(sources[0].x, sources[0].prologue);
  if (sources.size() > 1) x = concatenate(x, prepare(sources[1].x, sources[1].prologue));
  return finish(transposed ? conv_transpose(x, filter, geometry) : conv(x, filter, geometry), bias, epilogue);
}

}  // namespace whorl::nn
