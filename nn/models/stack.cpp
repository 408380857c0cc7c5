#include <whorl/core/check.h>
#include <whorl/nn/arithmetic.h>
#include <whorl/nn/conv.h>
#include <whorl/nn/layout.h>
#include <whorl/nn/models/padding.h>
#include <whorl/nn/models/stack.h>

#include <algorithm>

namespace whorl::nn {
namespace {

using Kind = Layer::Kind;
using TaskKind = io::Task::Kind;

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
  if (is_last && (architecture.task.kind == TaskKind::next_step || architecture.task.kind == TaskKind::defilter))
    options.gain = 1e-2F;
  if (layer.kind == Kind::conv_transpose) {
    const Extent overlap = each_axis([&](int axis) { return options.kernel[axis] - options.stride[axis]; });
    options.padding = {.before = each_axis([&](int axis) { return overlap[axis] / 2; }),
                       .after = each_axis([&](int axis) { return divide_up(overlap[axis], 2); })};
  }
  return options;
}

}  // namespace

Stack::Stack(const Architecture& architecture)
    : dimensions_(architecture.dimensions), flows_{{.channels = architecture.channels * architecture.task.history}} {
  const std::vector<std::string>& texts = architecture.layers;
  require(!texts.empty() && std::ssize(texts) <= most_layers, "--layers needs from 1 to {} layers.", most_layers);
  std::vector<Flow> kept;
  for (const std::string& text : texts) {
    try {
      append(Layer::from(text), architecture, &text == &texts.back(), kept);
    } catch (const InputError& error) {
      fail<InputError>("Layer {} of --layers, '{}', {}.", &text - texts.data() + 1, text, error.what());
    }
  }
  require(kept.empty(), "--layers has a keep with no join or add after it.");
  require(std::ranges::any_of(layers_, &Layer::convolves), "--layers has no convolution, so it could learn nothing.");
  if (architecture.task.kind == TaskKind::regress) return;
  require(end().stride == 1, "--layers ends at 1/{} of the field's size. Add an upsample or a conv-transpose.",
          end().stride);
  require(end().channels == architecture.channels,
          "--layers ends with {} channels, but the fields have {}. End it with 'conv out'.", end().channels,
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
    require(architecture.task.kind == TaskKind::autoencode, "is only for --task autoencode");
    require(std::ranges::count(layers_, Kind::latent, &Layer::kind) == 0, "is the second of its kind");
    require(kept.empty(), "lies after a keep, whose field would pass it by");
    latent_ = layers_.size();
  }
  steps_.push_back(step_for(layer, architecture, flow, is_last));
  layers_.push_back(layer);
  flows_.push_back(flow);
}

Module::Step Stack::step_for(const Layer& layer, const Architecture& architecture, Flow after, bool is_last) {
  const std::string name = std::to_string(layers_.size());
  const Extent factor = cube(dimensions_, layer.stride);
  if (layer.convolves()) {
    const ConvOptions options = conv_options(layer, architecture, is_last);
    Conv& conv = layer.grows() ? add_part(name, ConvTranspose(end().channels, after.channels, options))
                               : add_part(name, Conv(end().channels, after.channels, options));
    return [&conv, ending = After{.activation = layer.activation}](const Tensor& x) {
      return conv.between({}, x, ending).values;
    };
  }
  switch (layer.kind) {
    case Kind::upsample: return [factor](const Tensor& x) { return upsample_nearest(x, factor); };
    case Kind::upsample_linear: return [factor](const Tensor& x) { return upsample_linear(x, factor); };
    case Kind::max_pool: return [factor](const Tensor& x) { return max_pool(pad_to_multiple(x, factor), factor); };
    case Kind::average_pool:
      return [factor](const Tensor& x) { return average_pool(pad_to_multiple(x, factor), factor); };
    case Kind::batch_norm: return std::ref(add_part(name, BatchNorm(after.channels)));
    case Kind::group_norm: return std::ref(add_part(name, GroupNorm(layer.groups, after.channels)));
    default: return layer.activation;
  }
}

Tensor Stack::run(std::size_t first, std::size_t end, Tensor x, const Extent& field) const {
  std::vector<Tensor> kept;
  for (std::size_t next = first; next < end; first = next) {
    const Layer& layer = layers_[next++];
    if (layer.is_plain()) {
      while (next < end && layers_[next].is_plain() && !layers_[next - 1].grows()) ++next;
      // Strides round sizes up, so a field that grows again may have cells to spare.
      const Extent stride = cube(dimensions_, flows_[next].stride);
      x = crop(run_steps(std::span(steps_).subspan(first, next - first), x), {},
               each_axis([&](int axis) { return divide_up(field[axis], stride[axis]); }));
    } else if (layer.kind == Kind::keep) {
      kept.push_back(x);
    } else if (layer.kind != Kind::latent) {
      const Tensor earlier = cast(kept.back(), x.dtype());
      x = layer.kind == Kind::join ? concatenate(x, earlier) : add(x, earlier);
      kept.pop_back();
    }
  }
  return x;
}

Tensor Stack::forward(const Tensor& x) { return run(0, layers_.size(), x, extent_of(x)); }

Tensor Stack::encode(const Tensor& x) { return run(0, latent_, x, extent_of(x)); }

Tensor Stack::decode(const Tensor& latent, const Extent& field) { return run(latent_, layers_.size(), latent, field); }

}  // namespace whorl::nn
