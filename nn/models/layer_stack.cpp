#include <whorl/core/check.h>
#include <whorl/nn/models/layer_stack.h>
#include <whorl/nn/models/padding.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/layout.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

constexpr Index most_layers = 1000;
constexpr Index longest_stride = 1024;

ConvOptions conv_options(const Layer& layer, const Architecture& architecture, bool is_last) {
  const int dimensions = architecture.dimensions;
  ConvOptions options{.dimensions = dimensions,
                      .kernel = cube(dimensions, layer.kernel),
                      .stride = cube(dimensions, layer.stride),
                      .boundaries = architecture.boundaries(),
                      .gain = layer.activation == Activation() ? 1 : std::numbers::sqrt2_v<float>};
  // A correction to the input starts near zero.
  if (is_last && (architecture.task.steps_in_time() || architecture.task.filters_input())) options.gain = 1e-2F;
  if (layer.kind == Layer::Kind::conv_transpose) {
    const Extent overlap = each_axis([&](int axis) { return options.kernel[axis] - options.stride[axis]; });
    options.padding = {.before = each_axis([&](int axis) { return overlap[axis] / 2; }),
                       .after = each_axis([&](int axis) { return divide_up(overlap[axis], 2); })};
  }
  return options;
}

/// Applies the sources' prologues, and concatenates the results.
Tensor materialize(const std::vector<Source>& sources) {
  const Tensor first = prepare(sources[0].x, sources[0].prologue);
  return sources.size() == 1 ? first : concatenate(first, prepare(sources[1].x, sources[1].prologue));
}

Source as_one(const std::vector<Source>& sources) {
  return sources.size() == 1 ? sources[0] : Source{materialize(sources)};
}

/// Returns the work that a layer, other than an up-sampling, defers to the next layer's prologue.
Prologue deferred_by(const Layer& layer) { return {.silu = layer.activation.kind == Activation::Kind::silu}; }

}  // namespace

LayerStack::LayerStack(const Architecture& architecture)
    : dimensions_(architecture.dimensions), features_{{.channels = architecture.backbone_inputs()}} {
  const std::vector<std::string>& texts = architecture.layers;
  require(!texts.empty() && std::ssize(texts) <= most_layers, "{} needs from 1 to {} layers.", "layers"_option,
          most_layers);
  std::vector<Features> kept;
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
  require(last().stride == 1, "{} ends at 1/{} of the field's size. Add an upsample or a conv-transpose.",
          "layers"_option, last().stride);
  require(last().channels == architecture.channels,
          "{} ends with {} channels, but the fields have {}. End it with 'conv out'.", "layers"_option, last().channels,
          architecture.channels);
}

void LayerStack::append(const Layer& layer, const Architecture& architecture, bool is_last,
                        std::vector<Features>& kept) {
  Features features = last();
  if (layer.convolves()) features.channels = layer.channels > 0 ? layer.channels : architecture.channels;
  require(!layer.grows() || features.stride % layer.stride == 0,
          "must undo earlier strides, but the field is at 1/{} of its size here", features.stride);
  features.stride = layer.grows() ? features.stride / layer.stride : features.stride * layer.stride;
  require(features.stride <= longest_stride, "takes the field below 1/{} of its size, which is the limit",
          longest_stride);
  require(features.channels % layer.groups == 0, "cannot deal {} channels into {} groups", features.channels,
          layer.groups);

  if (layer.kind == Layer::Kind::keep) kept.push_back(features);
  if (layer.kind == Layer::Kind::join || layer.kind == Layer::Kind::add) {
    require(!kept.empty(), "has no keep before it");
    require(kept.back().stride == features.stride, "is at 1/{} of the field's size, but its keep at 1/{}",
            features.stride, kept.back().stride);
    require(layer.kind == Layer::Kind::join || kept.back() == features, "has {} channels, but its keep has {}",
            features.channels, kept.back().channels);
    if (layer.kind == Layer::Kind::join) features.channels += kept.back().channels;
    kept.pop_back();
  }
  if (layer.kind == Layer::Kind::latent) {
    require(architecture.task.target_is_input(), "is only for {} autoencode", "task"_option);
    require(std::ranges::count(layers_, Layer::Kind::latent, &Layer::kind) == 0, "is the second of its kind");
    require(kept.empty(), "lies after a keep, whose field would pass it by");
    latent_ = layers_.size();
  }
  steps_.push_back(step_for(layer, architecture, features, is_last));
  const io::Conditioning& conditioning = architecture.task.conditioning;
  if (layer.convolves() && !conditioning.parameters.empty() && (layer.channels > 0 || layers_.empty()))
    films_[layers_.size()] = &add_part(fmt::format("film.{}", layers_.size()), Film(conditioning, features.channels));
  layers_.push_back(layer);
  features_.push_back(features);
}

LayerStack::Step LayerStack::step_for(const Layer& layer, const Architecture& architecture, Features output,
                                      bool is_last) {
  const std::string name = std::to_string(layers_.size());
  const Extent factor = cube(dimensions_, layer.stride);
  if (layer.convolves()) {
    const ConvOptions options = conv_options(layer, architecture, is_last);
    return layer.grows() ? &add_part(name, ConvTranspose(last().channels, output.channels, options))
                         : &add_part(name, Conv(last().channels, output.channels, options));
  }
  switch (layer.kind) {
    case Layer::Kind::upsample_linear: return [factor](const Tensor& x) { return upsample_linear(x, factor); };
    case Layer::Kind::max_pool:
      return [factor](const Tensor& x) { return max_pool(pad_to_multiple(x, factor), factor); };
    case Layer::Kind::average_pool:
      return [factor](const Tensor& x) { return average_pool(pad_to_multiple(x, factor), factor); };
    case Layer::Kind::batch_norm: return std::ref(add_part(name, BatchNorm(output.channels)));
    case Layer::Kind::group_norm: return std::ref(add_part(name, GroupNorm(layer.groups, output.channels)));
    default: return deferred_by(layer).silu ? Activation() : layer.activation;
  }
}

LayerStack::Sources LayerStack::run_layer(std::size_t index, const Sources& input, const Call& call) const {
  const Layer& layer = layers_[index];
  // Strides round sizes up, so a field that grows again may have cells to spare.
  const Extent stride = cube(dimensions_, features_[index + 1].stride);
  const Extent size = each_axis([&](int axis) { return divide_up(call.field[axis], stride[axis]); });
  if (layer.kind == Layer::Kind::upsample) {
    return {{materialize(input),
             {.resize = Resize::upsample_nearest, .factor = cube(dimensions_, layer.stride), .crop = size}}};
  }
  Tensor y;
  if (Conv* const* conv = std::get_if<Conv*>(&steps_[index])) {
    const Activation activation = deferred_by(layer).silu ? Activation() : layer.activation;
    const Epilogue epilogue{.activation = films_.contains(index) ? Activation() : activation};
    y = input.size() == 1 ? (*conv)->between(input[0].prologue, input[0].x, epilogue).values
                          : (*conv)->joining(input[0], input[1], epilogue).values;
    if (films_.contains(index)) y = activation((*films_.at(index))(y, call.parameters));
  } else {
    y = std::get<Module::Step>(steps_[index])(materialize(input));
  }
  return {{crop(y, {}, size), deferred_by(layer)}};
}

LayerStack::Sources LayerStack::run_segment(std::size_t first, std::size_t end, const Sources& input,
                                            const Call& call) const {
  const auto compute = [=, this] {
    Sources x = input;
    for (std::size_t index = first; index < end; ++index) x = run_layer(index, x, call);
    return x;
  };
  if (!recomputing() || end - first == 1) return compute();
  return {{recompute([compute] { return compute()[0].x.values; }), deferred_by(layers_[end - 1])}};
}

Tensor LayerStack::run(std::size_t first, std::size_t end, const Tensor& input, const Call& call) const {
  // While recomputing, each segment keeps only its input.
  const auto longest_segment = static_cast<std::size_t>(std::ceil(std::sqrt(end - first)));
  const auto is_in_segment = [this](std::size_t i) {
    return layers_[i].is_plain() && layers_[i].kind != Layer::Kind::upsample;
  };
  Sources x{{input}};
  std::vector<Source> kept;
  for (std::size_t next = first; next < end; first = next) {
    const Layer& layer = layers_[next++];
    if (layer.is_plain()) {
      while (is_in_segment(first) && next < std::min(end, first + longest_segment) && is_in_segment(next)) ++next;
      x = run_segment(first, next, x, call);
    } else if (layer.kind == Layer::Kind::keep) {
      x = {kept.emplace_back(as_one(x))};
    } else if (layer.kind != Layer::Kind::latent) {
      const Source latest = as_one(x);
      const Source earlier{cast(kept.back().x.values, latest.x.values.dtype()), kept.back().prologue};
      x = layer.kind == Layer::Kind::join ? Sources{latest, earlier}
                                          : Sources{{add(materialize({latest}), materialize({earlier}))}};
      kept.pop_back();
    }
  }
  return materialize(x);
}

Tensor LayerStack::forward(const Tensor& x, const Tensor& parameters) {
  return run(0, layers_.size(), x, {extent_of(x), parameters});
}

Tensor LayerStack::encode(const Tensor& x) { return run(0, latent_, x, {extent_of(x)}); }

Tensor LayerStack::decode(const Tensor& latent, const Extent& field) {
  return run(latent_, layers_.size(), latent, {field});
}

}  // namespace whorl::nn
