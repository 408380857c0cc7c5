#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/train/train.h>

#include <csignal>

namespace whorl::app {

void train(const Invocation& invocation) {
  nn::pause_on({SIGUSR1});  // a scheduler's warning must not kill the process before or after the call either
  TrainOptions options;
  Usage usage = train_usage(options);
  usage.example = "whorl train --data jet.h5 --fields u,v --axes tyx --ratio 16 --time-budget 60 --out run";
  if (!parse(invocation, usage)) return;

  options.online.on_listening = [](const std::string& address) { print_now(address + '\n'); };
  workflows::train(invocation.context(), options);
}

}  // namespace whorl::app
