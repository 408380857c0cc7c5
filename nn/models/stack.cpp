#include <whorl/core/check.h>
#include <whorl/nn/models/padding.h>
#include <whorl/nn/models/stack.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/layout.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

using Kind = Layer::Kind;

constexpr Index most_layers = 1000;
constexpr Index longest_stride = 1024;

ConvOptions conv_options(const Layer& layer, const Architecture& architecture, bool is_last) {
  const int dimensions = architecture.dimensions;
  ConvOptions options{.dimensions = dimensions,
                      .kernel = cube(dimensions, layer.kernel),
                      .stride = cube(dimensions, layer.stride),
                      .boundaries = each_axis(
                          [&](int axis) { return architecture.periodic[axis] ? Boundary::periodic : Boundary::zero; }),
                      .gain = layer.activation == Activation() ? 1 : std::numbers::sqrt2_v<float>};
  // A correction to the input starts near nothing.
  if (is_last && (architecture.task.steps_in_time() || architecture.task.filters_input())) options.gain = 1e-2F;
  if (layer.kind == Kind::conv_transpose) {
    const Extent overlap = each_axis([&](int axis) { return options.kernel[axis] - options.stride[axis]; });
    options.padding = {.before = each_axis([&](int axis) { return overlap[axis] / 2; }),
                       .after = each_axis([&](int axis) { return divide_up(overlap[axis], 2); })};
  }
  return options;
}

/// Applies the deferred steps.
Tensor materialize(const std::vector<Source>& sources) {
  const Tensor first = prepare(sources[0].x, sources[0].before);
  return sources.size() == 1 ? first : concatenate(first, prepare(sources[1].x, sources[1].before));
}

Source as_one(const std::vector<Source>& sources) {
  return sources.size() == 1 ? sources[0] : Source{materialize(sources)};
}

/// What a layer other than an up-sampling leaves to the next.
Prologue deferred_by(const Layer& layer) { return {.silu = layer.activation.kind == Activation::Kind::silu}; }

}  // namespace

Stack::Stack(const Architecture& architecture)
    : dimensions_(architecture.dimensions), flows_{{.channels = architecture.channels * architecture.task.history}} {
  const std::vector<std::string>& texts = architecture.layers;
  require(!texts.empty() && std::ssize(texts) <= most_layers, "{} needs from 1 to {} layers.", "layers"_option,
          most_layers);
  std::vector<Flow> kept;
  for (const std::string& text : texts) {
    try {
      append(Layer::from(text), architecture, &text == &texts.back(), kept);
    } catch (const InputError& error) {
      fail<InputError>("Layer {} of {}, '{}', {}.", &text - texts.data() + 1, "layers"_option, text, error.what());
    }
  }
  require(kept.empty(), "{} has a keep with no join or add after it.", "layers"_option);
  require(std::ranges::any_of(layers_, &Layer::convolves), "{} has no convolution, so it could learn nothing.",
          "layers"_option);
  if (architecture.task.has_numeric_targets()) return;
  require(end().stride == 1, "{} ends at 1/{} of the field's size. Add an upsample or a conv-transpose.",
          "layers"_option, end().stride);
  require(end().channels == architecture.channels,
          "{} ends with {} channels, but the fields have {}. End it with 'conv out'.", "layers"_option, end().channels,
          architecture.channels);
}

void Stack::append(const Layer& layer, const Architecture& architecture, bool is_last, std::vector<Flow>& kept) {
  Flow flow = end();
  if (layer.convolves()) flow.channels = layer.channels > 0 ? layer.channels : architecture.channels;
  require(!layer.grows() || flow.stride % layer.stride == 0,
          "must undo earlier strides, but the field is at 1/{} of its size here", flow.stride);
  flow.stride = layer.grows() ? flow.stride / layer.stride : flow.stride * layer.stride;
  require(flow.stride <= longest_stride, "takes the field below 1/{} of its size, which is the limit", longest_stride);
  require(flow.channels % layer.groups == 0, "cannot deal {} channels into {} groups", flow.channels, layer.groups);

  if (layer.kind == Kind::keep) kept.push_back(flow);
  if (layer.kind == Kind::join || layer.kind == Kind::add) {
    require(!kept.empty(), "has no keep before it");
    require(kept.back().stride == flow.stride, "is at 1/{} of the field's size, but its keep at 1/{}", flow.stride,
            kept.back().stride);
    require(layer.kind == Kind::join || kept.back() == flow, "has {} channels, but its keep has {}", flow.channels,
            kept.back().channels);
    if (layer.kind == Kind::join) flow.channels += kept.back().channels;
    kept.pop_back();
  }
  if (layer.kind == Kind::latent) {
    require(architecture.task.target_is_input(), "is only for {} autoencode", "task"_option);
    require(std::ranges::count(layers_, Kind::latent, &Layer::kind) == 0, "is the second of its kind");
    require(kept.empty(), "lies after a keep, whose field would pass it by");
    latent_ = layers_.size();
  }
  steps_.push_back(step_for(layer, architecture, flow, is_last));
  layers_.push_back(layer);
  flows_.push_back(flow);
}

Stack::Step Stack::step_for(const Layer& layer, const Architecture& architecture, Flow after, bool is_last) {
  const std::string name = std::to_string(layers_.size());
  const Extent factor = cube(dimensions_, layer.stride);
  if (layer.convolves()) {
    const ConvOptions options = conv_options(layer, architecture, is_last);
    return layer.grows() ? &add_part(name, ConvTranspose(end().channels, after.channels, options))
                         : &add_part(name, Conv(end().channels, after.channels, options));
  }
  switch (layer.kind) {
    case Kind::upsample_linear: return [factor](const Tensor& x) { return upsample_linear(x, factor); };
    case Kind::max_pool: return [factor](const Tensor& x) { return max_pool(pad_to_multiple(x, factor), factor); };
    case Kind::average_pool:
      return [factor](const Tensor& x) { return average_pool(pad_to_multiple(x, factor), factor); };
    case Kind::batch_norm: return std::ref(add_part(name, BatchNorm(after.channels)));
    case Kind::group_norm: return std::ref(add_part(name, GroupNorm(layer.groups, after.channels)));
    default: return deferred_by(layer).silu ? Activation() : layer.activation;
  }
}

Stack::Sources Stack::run_layer(std::size_t index, const Sources& input, const Extent& field) const {
  const Layer& layer = layers_[index];
  // Strides round sizes up, so a field that grows again may have cells to spare.
  const Extent stride = cube(dimensions_, flows_[index + 1].stride);
  const Extent size = each_axis([&](int axis) { return divide_up(field[axis], stride[axis]); });
  if (layer.kind == Kind::upsample) {
    return {{materialize(input),
             {.resize = Resize::upsample_nearest, .factor = cube(dimensions_, layer.stride), .crop = size}}};
  }
  Tensor y;
  if (Conv* const* conv = std::get_if<Conv*>(&steps_[index])) {
    const Epilogue after{.activation = deferred_by(layer).silu ? Activation() : layer.activation};
    y = input.size() == 1 ? (*conv)->between(input[0].before, input[0].x, after).values
                          : (*conv)->joining(input[0], input[1], after).values;
  } else {
    y = std::get<Module::Step>(steps_[index])(materialize(input));
  }
  return {{crop(y, {}, size), deferred_by(layer)}};
}

Stack::Sources Stack::run_stretch(std::size_t first, std::size_t end, const Sources& input, const Extent& field) const {
  const auto compute = [=, this] {
    Sources x = input;
    for (std::size_t index = first; index < end; ++index) x = run_layer(index, x, field);
    return x;
  };
  if (!recomputing() || end - first == 1) return compute();
  return {{recompute([compute] { return compute()[0].x.values; }), deferred_by(layers_[end - 1])}};
}

Tensor Stack::run(std::size_t first, std::size_t end, const Tensor& input, const Extent& field) const {
  // While recomputing, each stretch keeps only its input.
  const auto longest_stretch = static_cast<std::size_t>(std::ceil(std::sqrt(end - first)));
  const auto is_in_stretch = [this](std::size_t i) {
    return layers_[i].is_plain() && layers_[i].kind != Kind::upsample;
  };
  Sources x{{input}};
  std::vector<Source> kept;
  for (std::size_t next = first; next < end; first = next) {
    const Layer& layer = layers_[next++];
    if (layer.is_plain()) {
      while (is_in_stretch(first) && next < std::min(end, first + longest_stretch) && is_in_stretch(next)) ++next;
      x = run_stretch(first, next, x, field);
    } else if (layer.kind == Kind::keep) {
      x = {kept.emplace_back(as_one(x))};
    } else if (layer.kind != Kind::latent) {
      const Source latest = as_one(x);
      const Source earlier{cast(kept.back().x.values, latest.x.values.dtype()), kept.back().before};
      x = layer.kind == Kind::join ? Sources{latest, earlier}
                                   : Sources{{add(materialize({latest}), materialize({earlier}))}};
      kept.pop_back();
    }
  }
  return materialize(x);
}

Tensor Stack::forward(const Tensor& x) { return run(0, layers_.size(), x, extent_of(x)); }

Tensor Stack::encode(const Tensor& x) { return run(0, latent_, x, extent_of(x)); }

Tensor Stack::decode(const Tensor& latent, const Extent& field) { return run(latent_, layers_.size(), latent, field); }

}  // namespace whorl::nn
