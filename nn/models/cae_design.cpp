// The sizes of the default autoencoder. docs/internals/architecture.md gives the reasons for them.
#include <whorl/core/check.h>
#include <whorl/nn/models/cae.h>
#include <whorl/nn/models/latent_prior.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace whorl::nn {
namespace {

constexpr Index largest_stride = 32;

/// Rounding the latent channels down to a whole number costs at most a sixth from here on.
constexpr Index enough_latent_channels = 6;

/// On a shorter latent every cell is at an edge, and what is learned there suits no other size.
constexpr Index shortest_good_latent = 4;

Index power_of_two_from(Index least) { return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(least))); }

/// Takes the smallest stride that leaves enough latent channels.
void choose_latent(Architecture& architecture, const Extent& field, double ratio,
                   Index enough = enough_latent_channels) {
  require(ratio >= 1, "{} must be 1 or more, not {}.", "ratio"_option, ratio);
  Architecture one_channel = architecture;
  one_channel.latent_channels = 1;
  architecture.latent_channels = 0;
  for (Index stride = 2; stride <= largest_stride && architecture.latent_channels < enough; stride *= 2) {
    const bool will_do = architecture.latent_channels > 1 && architecture.ratio(field) <= 1.1 * ratio;
    if (will_do && std::ranges::max(field) < shortest_good_latent * stride) break;
    one_channel.stride = each_axis([&](int axis) { return std::min(stride, power_of_two_from(field[axis])); });
    const auto channels = static_cast<Index>(one_channel.ratio(field) / ratio);
    if (channels <= architecture.latent_channels) continue;
    architecture.stride = one_channel.stride;
    architecture.latent_channels = channels;
  }
  require(architecture.latent_channels > 0, "{} {} is too high for fields of {} with {} channels: cae reaches {}.",
          "ratio"_option, ratio, to_string(field, architecture.dimensions), architecture.channels,
          static_cast<Index>(one_channel.ratio(field)));
}

/// Each stage halves the field, but the first of many quarters it: fine grids are slow and hold little that is kept.
/// The inner stages pass on about five times what the latent will hold.
void choose_stages(Architecture& architecture) {
  const Extent& total = architecture.stride;
  const Index hidden = std::clamp<Index>(power_of_two_from(architecture.latent_channels + 1) / 2,
                                         architecture.dimensions == 3 ? 16 : 32, 64);
  Extent done{1, 1, 1};
  Index channels = architecture.channels;
  do {
    const Index most = architecture.stages.empty() && std::ranges::max(total) >= 8 ? 4 : 2;
    const Extent stride = each_axis([&](int axis) { return std::min(most, total[axis] / done[axis]); });
    done = each_axis([&](int axis) { return done[axis] * stride[axis]; });
    const Index ample = std::max(divide_up(5 * architecture.latent_channels * volume(done), volume(total)),
                                 Index{8} << architecture.stages.size());
    channels =
        done == total ? architecture.latent_channels : std::min(channels * volume(stride), power_of_two_from(ample));
    architecture.stages.push_back({.stride = stride, .channels = channels, .hidden = hidden});
  } while (done != total);

  Stage& last = architecture.stages.back();
  last.encoder_hidden = std::max<Index>(hidden, 32);
  // A volume's latent has few cells for so many weights, and a wide correction there learns them by heart.
  if (architecture.dimensions == 3 && architecture.stages.size() > 1) last.hidden /= 2;
}

/// Convolutions first shrink the field to what a dense layer can afford.
void design_dense(Architecture& architecture, const Extent& field, Index latent_size) {
  constexpr Index most_weights = Index{1} << 26;
  const Index values = volume(field) * architecture.channels;
  require(latent_size <= values, "{} {} is more than the {} values of a sample.", "latent-size"_option, latent_size,
          values);
  const double wanted = static_cast<double>(values) / static_cast<double>(std::max<Index>(16 * latent_size, 4096));
  const Index reachable =
      volume(each_axis([&](int axis) { return divide_up(std::min(field[axis], largest_stride), 2); }));
  choose_latent(architecture, field, std::clamp(wanted, 1.0, static_cast<double>(reachable)));
  choose_stages(architecture);
  architecture.stages.back().encoder_hidden = 0;

  const Shape grid = architecture.latent_shape(Shape::of(1, field, architecture.channels));
  require(
      grid.size() * std::max<Index>(latent_size, 64) <= most_weights,
      "{} {} on fields of {} needs a dense layer of more than {} weights, which is the limit. Use {}, or a coarser {}.",
      "latent-size"_option, latent_size, to_string(field, architecture.dimensions), most_weights, "ratio"_option,
      "slice"_option);
  architecture.stages.push_back({.stride = grid.space(), .channels = latent_size, .hidden = 64, .encoder_hidden = 64});
  architecture.stride = each_axis([&](int axis) { return architecture.stride[axis] * grid.space()[axis]; });
  architecture.latent_channels = latent_size;
  architecture.dense_field = field;
}

}  // namespace

void design_cae(Architecture& architecture, const Extent& field, const DesignGoals& goals) {
  architecture.periodic = goals.periodic;
  if (goals.latent_size > 0) {
    design_dense(architecture, field, goals.latent_size);
  } else {
    choose_latent(architecture, field, goals.ratio);
    choose_stages(architecture);
  }
}

void design_for_bytes(Architecture& architecture, const Extent& field, double ratio, double vrmse, bool sees_previous) {
  architecture.options = {{target_vrmse_key, vrmse}, {previous_frame_key, sees_previous ? 1 : 0}};
  architecture.stages.clear();
  choose_latent(architecture, field, ratio, channels_for_bytes);
  choose_stages(architecture);
  // In a volume the nonlinear branches would take most of the time that decoding needs.
  for (Stage& stage : architecture.stages) {
    if (architecture.dimensions == 3) stage.hidden = std::min<Index>(stage.hidden, 16);
  }
}

StageLayout::StageLayout(const Architecture& architecture, std::size_t index)
    : stage(architecture.stages[index]),
      is_dense(index + 1 == architecture.stages.size() && architecture.is_dense()),
      patch(Shape::of(1, stage.stride, index > 0 ? architecture.stages[index - 1].channels : architecture.channels)),
      inputs(is_dense ? patch.size() : patch.c),
      patches{.dimensions = architecture.dimensions, .kernel = {1, 1, 1}, .padding = Padding()},
      neighbours(patches) {
  if (is_dense) return;
  const Extent overlap = each_axis([&](int axis) { return stage.stride[axis] / 2; });
  patches.kernel = each_axis([&](int axis) { return stage.stride[axis] + 2 * overlap[axis]; });
  patches.stride = stage.stride;
  patches.padding = {.before = overlap, .after = overlap};
  patches.boundaries =
      each_axis([&](int axis) { return architecture.periodic[axis] ? Boundary::periodic : Boundary::zero; });

  const Extent radius = each_axis([&](int axis) { return Index{architecture.stride[axis] > 1}; });
  neighbours.kernel = each_axis([&](int axis) { return 1 + 2 * radius[axis]; });
  neighbours.padding = {.before = radius, .after = radius};
  neighbours.boundaries = patches.boundaries;
}

}  // namespace whorl::nn
