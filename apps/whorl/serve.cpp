#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/store/store.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/options/store_options.h>
#include <whorl/workflows/support/progress_line.h>
#include <whorl/workflows/support/text.h>

#include <csignal>
#include <thread>

namespace whorl::app {

void serve(const Invocation& invocation) {
  StoreSettings flags;
  const Usage usage{.groups = {{"Store", flags.options()}}, .example = "whorl serve --listen unix:///tmp/store"};
  if (!parse(invocation, usage)) return;
  require(invocation.world.size() == 1, "whorl serve is one process. Start it without mpirun or srun, or on one rank.");

  nn::pause_on({SIGINT, SIGTERM});
  // A server has no progress to show.
  const Context context(invocation.world, {.on_message = workflows::print_message});
  const std::unique_ptr<io::Store> store = flags.open(context.callbacks.on_message);
  print_now(store->address() + '\n');
  context.say(
      fmt::format("Serving up to {} of tensors until Ctrl-C. Solvers need:\n  export SSDB={} SR_DB_TYPE=Standalone",
                  host::format_bytes(store->limits().total_bytes), io::shell_word(store->address())));
  while (nn::detail::take_pause_signal() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  context.say(fmt::format("Stopped, with {} left in the store.", count_of(store->size(), "tensor")));
}

}  // namespace whorl::app
