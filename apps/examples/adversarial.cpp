// An autoencoder for planes, with a critic that tells its output from the data and so keeps it from blurring the small
// scales. The planes' sizes must be multiples of 4:
//
//   mpirun -n 2 adversarial planes.h5 run 500
#include <whorl/whorl.h>

#include <iostream>

using namespace whorl;

namespace {

const nn::ConvOptions halving{.stride = cube(2, 2)};
const nn::ConvOptions doubling{
    .kernel = cube(2, 4), .stride = cube(2, 2), .padding = nn::Padding{{0, 1, 1}, {0, 1, 1}}};

class Model : public nn::Module {
 public:
  explicit Model(Index channels)
      : generator(add_part(
            "generator",
            nn::Sequential(nn::Conv(channels, 32, halving), nn::silu, nn::Conv(32, 64, halving), nn::silu,
                           nn::Conv(64, channels), nn::Conv(channels, 64), nn::silu,
                           nn::ConvTranspose(64, 32, doubling), nn::silu, nn::ConvTranspose(32, channels, doubling)))),
        critic(add_part("critic", nn::Sequential(nn::Conv(channels, 32, halving), nn::silu, nn::Conv(32, 64, halving),
                                                 nn::silu, nn::Conv(64, 1)))) {}

  Tensor forward(const Tensor& field) override { return generator(field); }

  nn::Sequential& generator;
  nn::Sequential& critic;  ///< Gives a logit for each patch, which is high where it looks real.
};

}  // namespace

int main(int argc, char** argv) {
  const dist::World world;
  return world.run([&] {
    if (argc != 4) throw InputError("Usage: adversarial DATA FOLDER STEPS");
    const Device device = world.choose_device();
    const io::Dataset flow({.paths = {argv[1]}});
    const auto normalization = io::Normalization::standard(io::measure(flow));
    io::Loader data(flow, device, {.batch = 8, .shard = world.shard(), .normalization = normalization});

    Model model(std::ssize(flow.channels()));
    const nn::Parameters parameters = model.initialize(device);
    nn::Adam generator(parameters.of("generator"), {.beta1 = 0.5});
    nn::Adam critic(parameters.of("critic"), {.lr = 4e-4F, .beta1 = 0.5});

    // While one loss is taken, the other optimiser's weights are frozen, so nothing needs detaching or zeroing.
    const auto generator_loss = [&](nn::Module&, const io::Batch& batch) -> nn::Loss {
      const Tensor fake = model.generator(batch.input);
      return {{"error", nn::mse(fake, batch)}, {"fooling", 0.05F * nn::mean(nn::softplus(-model.critic(fake)))}};
    };
    const auto critic_loss = [&](nn::Module&, const io::Batch& batch) -> nn::Loss {
      return {{"real", nn::mean(nn::softplus(-model.critic(batch.input)))},
              {"fake", nn::mean(nn::softplus(model.critic(model.generator(batch.input))))}};
    };

    nn::FitOptions options{.steps = std::stol(argv[3]), .folder = argv[2], .average = 0.99};
    options.on_progress = [](const nn::Progress& now) {
      std::cout << now.step;
      for (const auto& [name, value] : now.terms) std::cout << ", " << name << ' ' << value;
      std::cout << '\n';
    };
    nn::fit(model, {{generator, generator_loss}, {critic, critic_loss}}, data, world, options);
    world.on_root([&] { nn::save(options.folder / "model.safetensors", model); });
  });
}
