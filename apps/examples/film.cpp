// An autoencoder for planes that is told each sample's Reynolds number, by feature-wise linear modulation (FiLM).
// Each file needs a data set "Re", and sizes that are multiples of 4:
//
//   mpirun -n 2 film 're*.nc' run 500
#include <whorl/whorl.h>

#include <iostream>

using namespace whorl;

namespace {

const nn::ConvOptions halving{.stride = cube(2, 2)};
const nn::ConvOptions doubling{
    .kernel = cube(2, 4), .stride = cube(2, 2), .padding = nn::Padding{{0, 1, 1}, {0, 1, 1}}};

/// A convolution whose channels the condition scales and shifts.
class Film : public nn::ModuleOf<Tensor, Tensor> {
 public:
  Film(nn::Conv conv, Index channels)
      : conv_(add_part("conv", std::move(conv))), modulation_(add_part("modulation", nn::Linear(16, 2 * channels))) {}

  Tensor forward(const Tensor& x, const Tensor& condition) override {
    const Tensor y = conv_(x);
    const std::array scale_and_shift = nn::chunk<2>(modulation_(condition));  // one cell each, which is broadcast
    return nn::fuse([&] { return nn::silu(y * (1 + scale_and_shift[0]) + scale_and_shift[1]); });
  }

 private:
  nn::Conv& conv_;
  nn::Linear& modulation_;
};

class Model : public nn::ModuleOf<Tensor, Tensor> {
 public:
  explicit Model(Index channels) : channels_(channels) {}

  Tensor forward(const Tensor& field, const Tensor& reynolds) override {
    const Tensor condition = nn::silu(embed_(nn::log(reynolds / 100)));
    const Tensor latent = squeeze_(second_(first_(field, condition), condition));
    return out_(fourth_(third_(latent, condition), condition));
  }

 private:
  Index channels_;
  nn::Linear& embed_ = add_part("embed", nn::Linear(1, 16));
  Film& first_ = add_part("first", Film(nn::Conv(channels_, 32, halving), 32));
  Film& second_ = add_part("second", Film(nn::Conv(32, 64, halving), 64));
  nn::Conv& squeeze_ = add_part("squeeze", nn::Conv(64, channels_));
  Film& third_ = add_part("third", Film(nn::Conv(channels_, 64), 64));
  Film& fourth_ = add_part("fourth", Film(nn::ConvTranspose(64, 32, doubling), 32));
  nn::Conv& out_ = add_part("out", nn::ConvTranspose(32, channels_, doubling));
};

}  // namespace

int main(int argc, char** argv) {
  const dist::World world;
  return world.run([&] {
    if (argc != 4) throw InputError("Usage: film DATA FOLDER STEPS");
    const Device device = world.choose_device();
    const io::Dataset flow({.paths = {argv[1]}, .mask_invalid = true});
    io::Loader data(
        flow, device,
        {.batch = 8,
         .shard = world.shard(),
         .normalization = io::Normalization::standard(io::measure(flow)),
         .sum_over_ranks = [&](Index mine) { return static_cast<Index>(world.sum(static_cast<double>(mine))); },
         .numbers = {"Re"}});

    Model model(std::ssize(flow.channels()));
    // Biases get no weight decay, and the embedding learns faster.
    nn::Adam adam(model.initialize(device),
                  {.weight_decay = 0.01F,
                   .decoupled = true,
                   .groups = {{.names = "embed.*", .lr = 1e-2F}, {.names = "*.bias", .weight_decay = 0}}});
    nn::FitOptions options{.steps = std::stol(argv[3]), .folder = argv[2]};
    options.step.loss = [&](nn::Module&, const io::Batch& batch) {
      return nn::mse(model(batch.input, batch.at("Re")), batch);
    };
    options.on_progress = [](const nn::Progress& now) { std::cout << now.step << ' ' << now.loss << '\n'; };
    nn::fit(model, adam, data, world, options);
    world.on_root([&] { nn::save(options.folder / "model.safetensors", model); });
  });
}
