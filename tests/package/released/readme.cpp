#include <whorl/whorl.h>
using namespace whorl;

int main() {
  const dist::World world;  // this process, or all that mpirun started
  return world.run([&] {
    const Device device = world.choose_device();
    io::Loader data(io::Dataset({.paths = {"flow.h5"}}), device, {.batch = 4, .shard = world.shard()});

    const nn::ConvOptions halving{.dimensions = 3, .kernel = cube(3, 2), .stride = cube(3, 2), .padding = nn::Padding{}};
    nn::Sequential model{nn::Conv(3, 8, halving), nn::silu, nn::ConvTranspose(8, 3, halving)};
    nn::Adam adam(model.initialize(device), {.lr = 1e-2F});
    nn::fit(model, adam, data, world, {.steps = 200, .folder = "run"});  // with a log and checkpoints
  });
}
