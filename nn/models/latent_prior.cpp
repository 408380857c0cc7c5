#include <whorl/core/check.h>
#include <whorl/nn/models/latent_prior.h>
#include <whorl/nn/ops/activation.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/noise.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/slicing.h>

#include <bit>
#include <cmath>

namespace whorl::nn {
namespace {

constexpr Index mixed_channels = 48;

/// Returns the values over their channels' spreads, and beside them something like the logarithm of their steps.
Tensor features_of(const Tensor& values, const Tensor& spreads, const Tensor& step) {
  return cat({values / spreads, fuse([&] { return 2 * sqrt(sqrt(abs(values) / step + 1)) - 2; })});
}

}  // namespace

PriorLayout::PriorLayout(const Architecture& architecture)
    : sees_previous(architecture.option(previous_frame_key) != 0), hidden(architecture.dimensions == 3 ? 48 : 96) {
  Index first = 0;
  for (const Index parts : {8, 4, 2, 1}) {
    const Index end = divide_up(architecture.latent_channels, parts);
    if (end > first) groups.push_back({.first = first, .count = end - first});
    first = end;
  }
  const Extent radius = each_axis([&](int axis) { return Index{architecture.stride[axis] > 1}; });
  neighbours = {.dimensions = architecture.dimensions,
                .kernel = each_axis([&](int axis) { return 1 + 2 * radius[axis]; }),
                .padding = Padding{.before = radius, .after = radius},
                .boundaries = each_axis(
                    [&](int axis) { return architecture.periodic[axis] ? Boundary::periodic : Boundary::zero; })};
}

LatentPrior::LatentPrior(const Architecture& architecture)
    : layout_(architecture),
      dimensions_(architecture.dimensions),
      target_(static_cast<float>(architecture.option(target_vrmse_key))),
      spreads_(declare("spreads", {.shape = {.c = architecture.latent_channels}, .centre = 1, .learned = false})),
      step_(declare("step", {.centre = 5, .learned = false})),
      context_(add_part("context", Conv(layout_.sees_previous ? 3 + 2 * architecture.latent_channels : 2,
                                        layout_.hidden, layout_.neighbours))) {
  if (layout_.sees_previous) {
    ConvOptions faint = layout_.neighbours;
    faint.gain = 1e-3F;
    previous_mean_ =
        &add_part("previous_mean", Conv(architecture.latent_channels, architecture.latent_channels, faint));
  }
  for (const Range& channels : layout_.groups) {
    const auto add = [&](const char* name, auto part) {
      return &add_part(fmt::format("{}.{}", groups_.size(), name), std::move(part));
    };
    Group group{.white_cells = add("white_cells", Conv(2 * channels.count, layout_.hidden, layout_.neighbours)),
                .mix = add("mix", Linear(layout_.hidden, mixed_channels, {.gain = 1})),
                .output = add("output", Linear(mixed_channels, 2 * channels.count, {.gain = 1e-2F}))};
    if (channels.end() < architecture.latent_channels)
      group.all_cells = add("all_cells", Conv(2 * channels.count, layout_.hidden, layout_.neighbours));
    groups_.push_back(group);
  }
}

void LatentPrior::start_from(std::span<const float> latents, double step) {
  std::vector<float> spreads(spreads_.shape.c);
  const Index cells = std::ssize(latents) / spreads_.shape.c;
  for (std::size_t i = 0; i < latents.size(); ++i)
    spreads[i % spreads.size()] += latents[i] * latents[i] / static_cast<float>(cells);
  for (float& spread : spreads) spread = std::max(std::sqrt(spread), static_cast<float>(step / 2));
  spreads_.assign(spreads);
  step_.assign(std::array{static_cast<float>(step) / target_});
}

Tensor LatentPrior::step_at(const Tensor& octaves) const {
  return fuse([&] { return target_ * step_.value * exp(std::numbers::ln2_v<float> * octaves); });
}

// It is made by ops, since a captured step cannot upload values.
Tensor LatentPrior::white_cells(const Extent& size) const {
  const Tensor black = 0 * step_.value;
  const Tensor white = black + 1;
  std::vector<Tensor> corners;
  corners.reserve(1U << dimensions_);
  for (unsigned corner = 0; corner < 1U << dimensions_; ++corner)
    corners.push_back(std::popcount(corner) % 2 == 0 ? white : black);
  const Extent blocks = each_axis([&](int axis) { return divide_up(size[axis], 2); });
  return crop(pixel_shuffle(expand(cat(corners), Shape::of(1, blocks, std::ssize(corners))), cube(dimensions_, 2)), {},
              size);
}

Tensor LatentPrior::forward(const Tensor& latent) {
  const Tensor values = cast(latent, DType::float32);
  const Tensor zeros = 0 * rand_like(values, {.n = values.shape().n});
  return cast(quantize(values, {.octaves = zeros, .previous = values, .has_previous = zeros}).latent, latent.dtype());
}

LatentPrior::Quantized LatentPrior::quantize(const Tensor& latent, const Context& context) {
  const Shape cells = latent.shape().with_channels(1);
  const Tensor step = step_at(context.octaves);
  const Tensor white = white_cells(cells.space());
  // The constant tells the network where the edges are.
  std::vector<Tensor> known{expand(0 * context.octaves + 1, cells), expand(context.octaves, cells)};
  Tensor carried;
  if (layout_.sees_previous) {
    const Tensor previous = context.previous * context.has_previous;
    known.insert(known.end(), {expand(context.has_previous, cells), features_of(previous, spreads_.value, step)});
    carried = (*previous_mean_)(previous / spreads_.value);
  }
  Tensor state = context_(cat(known));

  std::vector<Tensor> rounded;
  std::vector<Tensor> bits;
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    const Group& group = groups_[g];
    const auto own = [&](const Tensor& all) {
      return narrow(all, Axis::c, layout_.groups[g].first, layout_.groups[g].count);
    };
    const Tensor values = own(latent);
    const Tensor spreads = own(spreads_.value);
    const Tensor start = carried.defined() ? own(carried) : 0 * spreads;
    const auto predict = [&](const Tensor& hidden) { return (*group.output)(silu((*group.mix)(silu(hidden)))); };
    const auto round_around = [&](const Tensor& shift) {
      return fuse([&] {
        const Tensor mean = (start + shift) * spreads;
        return mean + step * round_straight_through((values - mean) / step);
      });
    };
    const Tensor for_white = predict(state);
    const Tensor whites = white * features_of(round_around(chunk<2>(for_white)[0]), spreads, step);
    const std::array outputs = chunk<2>(where(white, for_white, predict(state + (*group.white_cells)(whites))));
    rounded.push_back(round_around(outputs[0]));
    if (group.all_cells != nullptr) state = state + (*group.all_cells)(features_of(rounded.back(), spreads, step));

    const Tensor coded = training() ? values + step * (rand_like(values) - 0.5F) : rounded.back();
    const Tensor distance = fuse([&] { return abs(coded - (start + outputs[0]) * spreads) / step; });
    const Tensor scale =
        fuse([&] { return PriorLayout::least_scale + 0.5F * spreads / step * exp(clamp(2 * outputs[1], -12, 6)); });
    bits.push_back(fuse([&] {
      const Tensor probability = sigmoid((0.5F - distance) / scale) - sigmoid((-0.5F - distance) / scale);
      return -std::numbers::log2e_v<float> * log(probability + 1e-9F);
    }));
  }
  return {.latent = cat(rounded), .bits = cat(bits)};
}

}  // namespace whorl::nn
