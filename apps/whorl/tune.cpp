#include <fmt/format.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/search/tune_usage.h>

#include <csignal>

namespace whorl::app {

void tune(const Invocation& invocation) {
  nn::pause_on({SIGUSR1});  // a scheduler's warning must not kill the process before or after the call either
  TuneOptions options{.program = "/proc/self/exe"};
  bool json = false;
  Usage usage = tune_usage(options);
  std::vector<Option>& search = usage.groups.front().options;
  search.insert(search.end() - 1, json_option(json));
  usage.example = "mpirun -n 8 whorl tune case.toml --steps 2700 --trials 81 --rungs 4 --out search";
  if (!parse(invocation, usage)) return;

  const Context context = invocation.context();
  const TuneResult result = workflows::tune(context, options);
  print_on_root(invocation, json ? result.json : result.ranking);
  if (!result.best) return;
  context.say(fmt::format("The best run is {}, and whorl train {} repeats it. See {}.", result.best->run.string(),
                          result.best->case_file.string(), result.best->plot.string()));
}

}  // namespace whorl::app
