// The entry point of `whorl rl`.
#include <whorl/apps/rl/trainer.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/nn/train/pause.h>

#include <csignal>

namespace whorl::app {

void reinforce(const Invocation& invocation) {
  const workflows::Stopwatch clock;
  nn::pause_on({SIGUSR1});
  rl::Settings settings;
  if (!parse(invocation, settings.usage())) return;
  require(invocation.world.size() == 1,
          "whorl rl is one process. Start it alone, and put mpirun or srun in --command.");
  settings.resolve();
  const Device device = settings.machine.claim(invocation.world);
  rl::train(invocation.context(), settings, device, clock);
}

}  // namespace whorl::app
