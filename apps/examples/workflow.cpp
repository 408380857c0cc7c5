// Trains on flow.h5, continues that run, compresses the flow and writes a report, as the commands of `whorl` would.
#include <whorl/whorl.h>
using namespace whorl;

int main() {
  const dist::World world;
  return world.run([&] {
    workflows::TrainOptions options{.data = {.paths = {"flow.h5"}}, .length = {.steps = 50}, .records = {.out = "run"}};
    workflows::train(world, options);
    options.length.steps = 100;
    workflows::train(world, options);  // continues from step 50
    workflows::encode(world, {.run = "run", .data = options.data, .out = "coded.h5", .max_error = 0.01});
    workflows::report(world, {.run = "run"});
  });
}
