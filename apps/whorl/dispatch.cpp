#include <malloc.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/cli.h>
#include <whorl/core/check.h>
#include <whorl/core/standard_streams.h>
#include <whorl/io/support/interruption.h>

#include <algorithm>
#include <array>

namespace whorl::app {
namespace {

constexpr std::array<Command, 19> commands{{
    {"inspect", "Show what files hold, how they are read, and each channel's statistics", inspect},
    {"convert", "Write the samples as training sees them, laid out for fast reading", convert},
    {"train", "Train an autoencoder or a surrogate, or continue a run", train},
    {"tune", "Search for the settings with which a run does best", tune},
    {"eval", "Measure a trained model's error", eval},
    {"report", "Write a page on how well a run keeps the physics, beside a baseline", report},
    {"encode", "Compress fields: to latents, or within a bound on the error", encode},
    {"decode", "Restore fields from what encode wrote", decode},
    {"predict", "Step a flow in time, defilter it, or predict numbers from it", predict},
    {"rl", "Learn an LES closure from running solvers, by reinforcement", reinforce},
    {"serve", "Hold tensors for solvers that link SmartRedis", serve},
    {"bench step", "Time a training step on random data", bench_step},
    {"bench kernels", "List a step's kernels with their bytes, arithmetic and time", bench_kernels},
    {"bench read", "Time the reading of batches", bench_read},
    {"bench allreduce", "Measure the bus bandwidth of each way to sum over ranks", bench_allreduce},
    {"scale", "Measure strong and weak scaling, and project it to more ranks", scale},
    {"job", "Write a Slurm or PBS script for a command", job},
    {"doctor", "Show what this machine offers, and try it out", doctor},
    {"completion", "Print a script with which bash, zsh or fish completes commands and flags", completion},
}};

std::string overview() {
  std::string text =
      "Trains convolutional autoencoders and surrogates on flow fields.\nUsage: whorl COMMAND [FLAGS]\n\n";
  for (const Command& command : commands) text += fmt::format("  {:<17}{}\n", command.name, command.summary);
  return text +
         "\nEach command has --help. To use many ranks, start it with mpirun or srun.\n\n"
         "Example:\n  whorl train --data flow.h5 --fields u,v,w --axes tzyx --ratio 16 --out run";
}

bool start_with(const Words& words, const Command& command) {
  return command.name == words[0] || (words.size() > 1 && command.name == words[0] + " " + words[1]);
}

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h" || word == "help"; }

void dispatch(const dist::World& world, const Words& words) {
  require(!words.empty(), "A command is missing.\n\n{}", overview());
  Words known;
  for (const Command& command : commands) {
    known.emplace_back(command.name);
    if (!start_with(words, command)) continue;
    command.run({.world = world,
                 .command = fmt::format("whorl {}", command.name),
                 .summary = std::string(command.summary),
                 .arguments = Words(words.begin() + (command.name == words[0] ? 1 : 2), words.end())});
    return;
  }
  const bool version = words[0] == "--version";
  require(version || std::ranges::any_of(words, asks_for_help),
          "There is no command '{}'. The nearest is '{}'; whorl --help lists all.", words[0], nearest(words[0], known));
  if (world.is_root()) fmt::print("{}\n", version ? "whorl " WHORL_VERSION : overview());
}

}  // namespace

std::span<const Command> all_commands() { return commands; }

const Command* find_command(const Words& words) {
  const auto* const found =
      std::ranges::find_if(commands, [&](const Command& command) { return start_with(words, command); });
  return found != commands.end() ? &*found : nullptr;
}

}  // namespace whorl::app

int whorl::run_command_line(int argc, char** argv) {
  // By default, malloc gives large buffers back at once. Clearing their pages again took a third of the codec's time.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  whorl::guard_standard_streams();
  whorl::set_option_spelling(whorl::workflows::dashed);
  const whorl::dist::World world;
  whorl::io::detail::remove_unfinished_files_on_signals();
  return world.run([&] {
    whorl::app::dispatch(world, {argv + 1, argv + argc});
    whorl::flush_standard_output();
  });
}
