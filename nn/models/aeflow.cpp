// AEflow (Glaws, King and Sprague, 2020): 64:1 on volumes. Each channel of a field is a sample of its own.
#include <fmt/core.h>
#include <whorl/nn/models/models.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/layout.h>

namespace whorl::nn {
namespace {

constexpr Index latent_per_channel = 8;

// There is no norm, so the starting weights must keep a signal's size by themselves.
constexpr float before_leaky = 1.39F;
constexpr float into_skip = 0.1F;

ConvOptions same(float gain) { return {.dimensions = 3, .kernel = cube(3, 5), .bias = false, .gain = gain}; }

ConvOptions strided() {
  ConvOptions options = same(before_leaky);
  options.stride = cube(3, 2);
  options.padding = {.before = {1, 1, 1}, .after = {2, 2, 2}};
  return options;
}

/// Twelve residual blocks of four channels, inside one long skip.
class ResidualTrunk final : public Module {
 public:
  ResidualTrunk() {
    const auto add_conv = [this](int i, float gain) {
      return &add_part(fmt::format("conv.{}", i), Conv(4, 4, same(gain)));
    };
    for (int i = 0; i < 24; i += 2) {
      Conv* first = add_conv(i, 1);
      blocks_.emplace_back([first, second = add_conv(i + 1, into_skip)](const Tensor& x) {
        return second->between({.slope = 0}, (*first)(x), {.residual = x}).values;
      });
    }
    last_ = add_conv(24, into_skip);
  }

  Tensor forward(const Tensor& start) override {
    return last_->between({}, run_steps(blocks_, start), {.residual = start}).values;
  }

 private:
  std::vector<Step> blocks_;
  Conv* last_ = nullptr;
};

class Aeflow final : public Autoencoder {
 public:
  explicit Aeflow(const Architecture& architecture) : Autoencoder(architecture) {
    constexpr std::array<Index, 4> widths{4, 8, 16, 16};
    add_leaky_stage(encoder_, "stem", Conv(1, 4, same(before_leaky)));
    add_stage(encoder_, "encoder_trunk", ResidualTrunk());
    for (int i = 0; i < 3; ++i) {
      add_leaky_stage(encoder_, fmt::format("down.{}", i), Conv(widths[i], widths[i], strided()));
      add_leaky_stage(encoder_, fmt::format("widen.{}", i), Conv(widths[i], widths[i + 1], same(before_leaky)));
    }
    add_stage(encoder_, "to_latent", Conv(16, latent_per_channel, same(1)));

    add_stage(decoder_, "from_latent", Conv(latent_per_channel, 16, same(1)));
    for (int i = 0; i < 3; ++i) {
      add_leaky_stage(decoder_, fmt::format("narrow.{}", i), Conv(widths[3 - i], widths[2 - i], same(before_leaky)));
      add_leaky_stage(decoder_, fmt::format("up.{}", i), ConvTranspose(widths[2 - i], widths[2 - i], strided()));
    }
    add_stage(decoder_, "decoder_trunk", ResidualTrunk());
    add_stage(decoder_, "head", Conv(4, 1, same(1)));
  }

  Tensor encode(const Tensor& field) override {
    const Tensor latents = run_steps(encoder_, regroup_channels(pad_to_stride(field), 1));
    return regroup_channels(latents, latent_per_channel * field.shape().c);
  }

  Tensor decode(const Tensor& latent, const Extent& field_size) override {
    const Tensor fields = run_steps(decoder_, regroup_channels(latent, latent_per_channel));
    return crop(regroup_channels(fields, latent.shape().c / latent_per_channel), {}, field_size);
  }

 private:
  template <class Layer>
  void add_stage(std::vector<Step>& stages, std::string name, Layer layer) {
    stages.emplace_back(std::ref(add_part(std::move(name), std::move(layer))));
  }

  template <std::derived_from<Conv> Layer>
  void add_leaky_stage(std::vector<Step>& stages, std::string name, Layer layer) {
    stages.emplace_back([&conv = add_part(std::move(name), std::move(layer))](const Tensor& x) {
      return conv.between({}, x, {.activation = Activation::leaky(0.2F)}).values;
    });
  }

  std::vector<Step> encoder_;
  std::vector<Step> decoder_;
};

void design_aeflow(Architecture& architecture, const Extent& /*field*/, const DesignGoals& /*goals*/) {
  architecture.stride = cube(3, 8);
  architecture.latent_channels = latent_per_channel * architecture.channels;
}

}  // namespace

ModelKind aeflow() {
  return kind_of<Aeflow>({.name = "aeflow",
                          .dimensions = 3,
                          .design = design_aeflow,
                          .receptive_field = {.encoder = 14, .decoder = 15},
                          .lr = 2e-4});
}

}  // namespace whorl::nn
