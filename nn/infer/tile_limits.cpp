#include <whorl/core/check.h>
#include <whorl/nn/infer/tile_limits.h>
#include <whorl/nn/models/layer.h>
#include <whorl/nn/models/registry.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>

namespace whorl::nn {
namespace {

/// A layer, and how many cells of the field one cell of its input covers.
struct PlacedLayer {
  Layer layer;
  Index stride;
};

/// Follows a margin back from the layers' output to their input. A skip connection needs no more than the layers that
/// it passes by.
Index margin_of(std::span<const PlacedLayer> layers) {
  Index margin = 0;
  for (const auto& [layer, stride] : layers | std::views::reverse) {
    if (layer.kind == Layer::Kind::conv) margin += layer.kernel / 2 * stride;
    if (layer.kind == Layer::Kind::conv_transpose)
      margin += divide_up(layer.kernel - layer.stride, 2) * stride / layer.stride;
    if (layer.kind == Layer::Kind::upsample_linear) margin += stride;
    margin = round_up(margin, stride);
  }
  return margin;
}

TileLimits limits_of_stack(const Architecture& architecture, const Extent& field) {
  std::vector<PlacedLayer> layers;
  layers.reserve(architecture.layers.size());
  Index stride = 1;
  Index alignment = 1;
  for (const std::string& text : architecture.layers) {
    const Layer layer = Layer::from(text);
    layers.push_back({.layer = layer, .stride = stride});
    stride = layer.grows() ? stride / layer.stride : stride * layer.stride;
    alignment = std::lcm(alignment, stride);
  }
  const auto first = [&](Layer::Kind kind) {
    return std::ranges::find(layers, kind, [](const PlacedLayer& placed) { return placed.layer.kind; });
  };
  const auto part = [&](std::span<const PlacedLayer> some) {
    const Index margin = round_up(margin_of(some), alignment);
    return TileLimits::Part{
        .margin = each_axis([&](int axis) { return axis < 3 - architecture.dimensions ? 0 : margin; }),
        .whole = first(Layer::Kind::group_norm) == layers.end()
                     ? ""
                     : "A model with a group-norm cannot be tiled exactly, since that averages over the whole field."};
  };
  // Each layer wraps round its own rounded size, and linear up-sampling does not wrap at all.
  const bool interpolates = first(Layer::Kind::upsample_linear) != layers.end();
  return {.alignment = cube(architecture.dimensions, alignment),
          .encoder = part({layers.begin(), first(Layer::Kind::latent)}),
          .decoder = part({first(Layer::Kind::latent), layers.end()}),
          .wraps_in_tiles = each_axis([&](int axis) { return !interpolates && field[axis] % alignment == 0; })};
}

}  // namespace

TileLimits tile_limits(const Architecture& architecture, const Extent& field) {
  if (architecture.is_dense()) {
    const ModelKind* kind = find_model(architecture.model);
    require(kind == nullptr || kind->is_built_in || field == architecture.dense_field,
            "The model {} takes only fields of the size that it was trained on, {}, and not {}.", architecture.model,
            to_string(architecture.dense_field, architecture.dimensions), to_string(field, architecture.dimensions));
    if (!architecture.has_latent()) architecture.require_size(field);
    const TileLimits::Part dense{.whole = "A model with a dense layer cannot be tiled exactly."};
    return {.alignment = architecture.stride, .encoder = dense, .decoder = dense};
  }
  if (!architecture.layers.empty()) return limits_of_stack(architecture, field);

  const auto part = [&](const char* name, const std::optional<Index>& radius) {
    return TileLimits::Part{
        .margin = each_axis([&](int axis) { return radius.value_or(0) * architecture.stride[axis]; }),
        .whole = radius ? ""
                        : fmt::format("The {} of {} cannot be tiled exactly, since it depends on the field's size.",
                                      name, architecture.model)};
  };
  const ReceptiveField radii = receptive_field_of(architecture);
  return {.alignment = architecture.stride,
          .encoder = part("encoder", radii.encoder),
          .decoder = part("decoder", radii.decoder),
          // Only an autoencoder's sources pad a field before they wrap it.
          .wraps_in_tiles = each_axis(
              [&](int axis) { return architecture.has_latent() || field[axis] % architecture.stride[axis] == 0; })};
}

}  // namespace whorl::nn
