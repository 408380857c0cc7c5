// The default autoencoder under a loss of one's own. `fit` brings the schedule, the log and the checkpoints:
//
//   whorl-les --out flow.h5 && mpirun -n 2 custom_loss flow.h5 run && whorl eval run/model.safetensors --data flow.h5
#include <whorl/whorl.h>

#include <iostream>

using namespace whorl;

namespace {

/// The squared error, and a penalty on the error in each component's energy, which weighs the strongest eddies most.
Tensor energy_loss(nn::Module& model, const io::Batch& batch) {
  const Tensor restored = model(batch.input);

  // Measured against a batch, a loss is this rank's share of the mean over all ranks.
  io::Batch energy = batch;
  energy.target = nn::multiply(batch.target, batch.target);
  const Tensor penalty = nn::huber(nn::multiply(restored, restored), energy);
  return nn::add(nn::mse(restored, batch), nn::scale(penalty, 0.5F));
}

}  // namespace

int main(int argc, char** argv) {
  const dist::World world;
  return world.run([&] {
    if (argc != 3) throw InputError("Usage: custom_loss FLOW.h5 FOLDER");
    const std::filesystem::path folder = argv[2];
    const Device device = world.choose_device();
    const io::Dataset flow({.paths = {argv[1]}});
    const Shape field = Shape::of(1, flow.common_extent(), std::ssize(flow.channels()));

    const nn::TrainedModel model{
        .network = nn::Network::create(nn::design_autoencoder("cae", flow.dimensions(), field, {.ratio = 8})),
        .normalization = io::Normalization::standard(io::measure(flow)),
        .channels = flow.channels(),
        .reading = flow.selection()};
    nn::Adam adam(model.network->initialize(device), {.lr = 1e-3F});
    model.network->start_from(flow, model.normalization);  // the data's own modes, in place of random weights
    io::Loader data(flow, device, {.batch = 4, .shard = world.shard(), .normalization = model.normalization});

    nn::FitOptions options;
    options.steps = 100;
    options.schedule.decay = nn::Schedule::Decay::cosine;
    options.folder = folder;
    options.step.loss = energy_loss;
    options.on_progress = [](const nn::Progress& now) { std::cout << now.step << ' ' << now.loss << '\n'; };
    nn::fit(*model.network, adam, data, world, options);
    world.on_root([&] { model.save(folder / "model.safetensors"); });
  });
}
