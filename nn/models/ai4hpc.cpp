// CoE RAISE's autoencoder for planes of a boundary layer. Its strided layers round sizes up by themselves,
// so it never pads its input, and it crops its output about the centre.
#include <fmt/core.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/norm.h>

namespace whorl::nn {
namespace {

constexpr Index ai4hpc_latent_channels = 16;

class Ai4hpc final : public Autoencoder {
 public:
  explicit Ai4hpc(const Architecture& architecture) : Autoencoder(architecture) {
    const std::array<Index, 9> widths{architecture.channels, 16, 32, 64, ai4hpc_latent_channels, 64, 32, 16,
                                      architecture.channels};
    for (int i = 0; i < 8; ++i) {
      const ConvOptions options{.stride = cube(2, i == 1 || i == 3 ? 2 : 1), .bias = false};
      convs_[i] = &add_part(fmt::format("conv.{}", i), Conv(widths[i], widths[i + 1], options));
      if (i < 7) norms_[i] = &add_part(fmt::format("norm.{}", i), BatchNorm(widths[i + 1]));
    }
  }

  Tensor forward(const Tensor& field) override { return centre_of(layers(field, 0, 8).values, extent_of(field)); }

  Tensor encode(const Tensor& field) override { return prepare(layers(field, 0, 4), following(3)); }

  Tensor decode(const Tensor& latent, const Extent& field_size) override {
    return centre_of(layers(latent, 4, 8).values, field_size);
  }

 private:
  /// Returns the ops after convolution `i`, as the next one's prologue. Backward then needs only convolutions' outputs.
  Prologue following(int i) const {
    return {.norm = norms_[i]->step(),
            .resize = i == 4 || i == 6 ? Resize::upsample_to_corners : Resize::none,
            .factor = cube(2, 2),
            .slope = 0.2F};
  }

  TensorWithStats layers(TensorWithStats x, int first, int end) {
    const auto layer = [this, first](int i, const TensorWithStats& input) {
      return convs_[i]->between(i > first ? following(i - 1) : Prologue(), input, {.measure = i < 7});
    };
    for (int i = first; i < end; i += 2) {
      const auto pair = [layer, i](const TensorWithStats& input) { return layer(i + 1, layer(i, input)); };
      x = recomputing() ? recompute([pair, input = x.values] { return pair(input).values; }) : pair(x);
    }
    return x;
  }

  static Tensor centre_of(const Tensor& y, const Extent& size) {
    return crop(y, each_axis([&](int axis) { return (extent_of(y)[axis] - size[axis]) / 2; }), size);
  }

  std::array<Conv*, 8> convs_{};
  std::array<BatchNorm*, 7> norms_{};
};

void design_ai4hpc(Architecture& architecture, const Extent& /*field*/, const DesignGoals& /*goals*/) {
  architecture.stride = cube(2, 4);
  architecture.latent_channels = ai4hpc_latent_channels;
}

}  // namespace

// Its decoder interpolates between the field's corners.
ModelKind ai4hpc() {
  return kind_of<Ai4hpc>(
      {.name = "ai4hpc", .dimensions = 2, .design = design_ai4hpc, .receptive_field = {.encoder = 2}});
}

}  // namespace whorl::nn
