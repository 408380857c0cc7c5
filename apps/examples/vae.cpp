// A beta-VAE with a small latent. The program registers it, and then has all the commands of `whorl`:
//
//   vae train --data wake.nc --mask-invalid --model vae --latent-size 2 --beta 1e-3 --out run
//   vae encode run --data wake.nc --out latents.h5
#include <whorl/cli.h>
#include <whorl/whorl.h>

using namespace whorl;

namespace {

constexpr int levels = 3;  // Each halves the field, and doubles the channels.
constexpr Index widest = 8 << levels;

class Vae : public nn::Autoencoder {
 public:
  explicit Vae(const nn::Architecture& architecture) : Autoencoder(architecture) {
    const int dimensions = architecture.dimensions;
    const Extent two = cube(dimensions, 2);
    const Extent one = each_axis([&](int axis) { return two[axis] - 1; });
    const nn::ConvOptions halving{.dimensions = dimensions, .stride = two, .gain = 1.4F};
    const nn::ConvOptions doubling{.dimensions = dimensions,
                                   .kernel = cube(dimensions, 4),
                                   .stride = two,
                                   .padding = nn::Padding{one, one},
                                   .gain = 1.4F};
    const Extent coarse = each_axis([&](int axis) { return divide_up(architecture.dense_field[axis], 1 << levels); });
    const Index features = volume(coarse) * widest;
    const auto channels = [&](int level) { return level == 0 ? architecture.channels : Index{8} << level; };

    for (int level = 0; level < levels; ++level) {
      encoder_.append(nn::Conv(channels(level), channels(level + 1), halving));
      encoder_.append(nn::silu);
    }
    encoder_.append([=](const Tensor& x) { return nn::reshape(x, {.n = x.shape().n, .c = features}); });
    encoder_.append(nn::Linear(features, 2 * architecture.latent_channels));

    decoder_.append(nn::Linear(architecture.latent_channels, features));
    decoder_.append([=](const Tensor& x) { return nn::reshape(x, Shape::of(x.shape().n, coarse, widest)); });
    for (int level = levels; level > 0; --level) {
      decoder_.append(nn::silu);
      decoder_.append(nn::ConvTranspose(channels(level), channels(level - 1), doubling));
    }
  }

  /// Outside training, a field's latent is the mean of its distribution.
  Tensor encode(const Tensor& field) override { return nn::chunk<2>(encoder_(field))[0]; }
  Tensor decode(const Tensor& latent, const Extent& size) override { return nn::crop(decoder_(latent), {}, size); }

  nn::Loss loss(const io::Batch& batch, const nn::Penalty& error) override {
    const auto [mean, log_variance] = nn::chunk<2>(encoder_(batch.input));
    const Tensor z = mean + nn::exp(0.5F * log_variance) * nn::randn_like(mean);
    const Tensor kl = 0.5F * nn::mean(mean * mean + nn::exp(log_variance) - 1.0F - log_variance);
    return {{"error", error(decode(z, nn::extent_of(batch.input)), batch)}, {"kl", architecture().option("beta") * kl}};
  }

 private:
  nn::Sequential& encoder_ = add_part("encoder", nn::Sequential());
  nn::Sequential& decoder_ = add_part("decoder", nn::Sequential());
};

}  // namespace

int main(int argc, char** argv) {
  nn::register_model<Vae>(
      {.name = "vae",
       .options = {{"latent-size", 2, "the values in the latent"}, {"beta", 1e-3, "the weight of the KL divergence"}},
       .design = [](nn::Architecture& architecture, const Extent& field, const nn::DesignGoals&) {
         architecture.make_dense(field, static_cast<Index>(architecture.option("latent-size")));
       }});
  return run_command_line(argc, argv);
}
