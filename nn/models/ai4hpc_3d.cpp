// CoE RAISE's autoencoder for volumes. It ends in tanh, so fields must be scaled to [-1, 1].
#include <fmt/core.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/ops/activation.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/norm.h>

namespace whorl::nn {
namespace {

constexpr Index ai4hpc_3d_latent_channels = 64;
constexpr Extent twice = cube(3, 2);
constexpr Activation leaky = Activation::leaky(0.2F);

class Ai4hpc3d final : public Autoencoder {
 public:
  explicit Ai4hpc3d(const Architecture& architecture) : Autoencoder(architecture) {
    const std::array<Index, 5> widths{architecture.channels, 32, ai4hpc_3d_latent_channels, 32, architecture.channels};
    for (int i = 0; i < 4; ++i) {
      // The encoder normalises after each convolution, and the decoder before.
      const auto add_norm = [&](Index width) { norms_[i] = &add_part(fmt::format("norm.{}", i), BatchNorm(width)); };
      if (i >= 2) add_norm(widths[i]);
      convs_[i] = &add_part(fmt::format("conv.{}", i), Conv(widths[i], widths[i + 1], {.dimensions = 3}));
      if (i < 2) add_norm(widths[i + 1]);
    }
  }

  Tensor encode(const Tensor& field) override { return down(1, down(0, pad_to_stride(field))); }

  Tensor decode(const Tensor& latent, const Extent& field_size) override {
    const TensorWithStats x = up(2, latent, {.activation = leaky, .measure = true});
    return crop(up(3, x, {.activation = {Activation::Kind::tanh}}).values, {}, field_size);
  }

 private:
  Tensor down(int i, const Tensor& input) {
    const TensorWithStats x = convs_[i]->between({}, input, {.activation = leaky, .measure = true});
    return prepare(x, {.norm = norms_[i]->step(), .resize = Resize::max_pool, .factor = twice});
  }

  TensorWithStats up(int i, const TensorWithStats& x, const Epilogue& epilogue) {
    return convs_[i]->between({.norm = norms_[i]->step(), .resize = Resize::upsample_to_corners, .factor = twice}, x,
                              epilogue);
  }

  std::array<Conv*, 4> convs_{};
  std::array<BatchNorm*, 4> norms_{};
};

void design_ai4hpc_3d(Architecture& architecture, const Extent& /*field*/, const DesignGoals& /*goals*/) {
  architecture.stride = cube(3, 4);
  architecture.latent_channels = ai4hpc_3d_latent_channels;
}

}  // namespace

// Its decoder interpolates between the field's corners.
ModelKind ai4hpc_3d() {
  return kind_of<Ai4hpc3d>({.name = "ai4hpc-3d",
                            .dimensions = 3,
                            .design = design_ai4hpc_3d,
                            .receptive_field = {.encoder = 1},
                            .normalize = "minmax"});
}

}  // namespace whorl::nn
