// An autoencoder and a training loop of one's own, on any device and any number of ranks:
//
//   whorl-les --out flow.h5 && mpirun -n 2 custom_trainer flow.h5 weights.safetensors
#include <whorl/whorl.h>

#include <iostream>

using namespace whorl;

int main(int argc, char** argv) {
  const dist::World world;
  return world.run([&] {
    if (argc != 3) throw InputError("Usage: custom_trainer FLOW.h5 WEIGHTS.safetensors");
    const Device device = world.choose_device();
    io::Loader data(io::Dataset({.paths = {argv[1]}}), device,
                    {.batch = 4, .crop = cube(3, 8), .shard = world.shard()});

    const nn::ConvOptions halving{
        .dimensions = 3, .kernel = cube(3, 4), .stride = cube(3, 2), .padding = {{cube(3, 1), cube(3, 1)}}};
    nn::Sequential model{nn::Conv(3, 8, halving), nn::silu, nn::ConvTranspose(8, 3, halving)};
    const nn::Parameters parameters = model.initialize(device);
    nn::Adam adam(parameters, {.lr = 1e-2F});
    dist::Reducer reducer(parameters.gradients(), world);

    nn::CapturedStep step(device, world, [&](const io::Batch& batch) {
      Tensor loss = nn::mse(model(batch.input), batch);
      backward(loss);
      reducer.finish();
      adam.step();
      return loss;
    });

    for (int epoch = 0; epoch < 20; ++epoch) {
      Tensor loss;
      for (const io::Batch& batch : data.epoch(epoch)) loss = step(batch);
      const double mean = world.sum(loss.item());
      if (world.is_root()) std::cout << mean << '\n';
    }
    world.on_root([&] { nn::save(argv[2], model); });
  });
}
