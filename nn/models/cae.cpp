// The default autoencoder. A linear path, one strided convolution each way over overlapping patches, learns
// in seconds what patch POD would find. A small nonlinear branch in the decoder corrects it.
#include <whorl/core/check.h>
#include <whorl/nn/activation.h>
#include <whorl/nn/arithmetic.h>
#include <whorl/nn/conv.h>
#include <whorl/nn/models/models.h>

#include <algorithm>
#include <bit>

namespace whorl::nn {
namespace {

constexpr Index hidden_channels = 32;
constexpr Index largest_stride = 32;

/// Rounding the latent channels down to a whole number costs at most a sixth from here on.
constexpr Index enough_latent_channels = 6;

/// Patches twice the stride, which overlap their neighbours by half.
ConvOptions patches(const Architecture& architecture, float gain, bool bias) {
  const Extent& stride = architecture.stride;
  const Extent overlap = each_axis([&](int axis) { return stride[axis] / 2; });
  return {.dimensions = architecture.dimensions,
          .kernel = each_axis([&](int axis) { return stride[axis] + 2 * overlap[axis]; }),
          .stride = stride,
          .padding = Padding{.before = overlap, .after = overlap},
          .bias = bias,
          .gain = gain};
}

Sequential make_correction(const Architecture& architecture) {
  return Sequential{Conv(architecture.latent_channels, hidden_channels, {.dimensions = architecture.dimensions}), silu,
                    ConvTranspose(hidden_channels, architecture.channels, patches(architecture, 0.05F, false))};
}

class Cae final : public Autoencoder {
 public:
  explicit Cae(const Architecture& a)
      : Autoencoder(a),
        encoder_(add_part("encoder", Conv(a.channels, a.latent_channels, patches(a, 0.3F, false)))),
        decoder_(add_part("decoder", ConvTranspose(a.latent_channels, a.channels, patches(a, 0.3F, true)))),
        correction_(add_part("correction", make_correction(a))) {}

  Tensor encode(const Tensor& field) override { return encoder_(pad_to_stride(field)); }

  Tensor decode(const Tensor& latent, const Extent& field_size) override {
    const Tensor linear = decoder_(latent);
    return crop(add(linear, correction_(latent)), {}, field_size);
  }

 private:
  Conv& encoder_;
  ConvTranspose& decoder_;
  Sequential& correction_;
};

/// Takes the smallest patches that leave enough latent channels.
void design(Architecture& architecture, const Extent& field, double ratio) {
  require(ratio >= 1, "--ratio must be 1 or more, not {}.", ratio);
  Architecture one_channel = architecture;
  one_channel.latent_channels = 1;
  architecture.latent_channels = 0;
  for (Index stride = 2; stride <= largest_stride && architecture.latent_channels < enough_latent_channels;
       stride *= 2) {
    one_channel.stride =
        each_axis([&](int axis) { return std::min<Index>(stride, std::bit_ceil<std::uint64_t>(field[axis])); });
    const auto channels = static_cast<Index>(one_channel.ratio(field) / ratio);
    if (channels <= architecture.latent_channels) continue;
    architecture.stride = one_channel.stride;
    architecture.latent_channels = channels;
  }
  require(architecture.latent_channels > 0, "--ratio {} is too high for fields of {} with {} channels: cae reaches {}.",
          ratio, to_string(field, architecture.dimensions), architecture.channels,
          static_cast<Index>(one_channel.ratio(field)));
}

}  // namespace

ModelKind cae() {
  return {.name = "cae",
          .dimensions = 0,
          .reach = {.encoder = 1, .decoder = 2},
          .design = design,
          .create = create_model<Cae>};
}

}  // namespace whorl::nn
