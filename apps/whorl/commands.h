// The subcommands of the whorl program. Each is defined in a file of its name.
#pragma once

#include <whorl/apps/whorl/command_line.h>

namespace whorl::app {

void inspect(const Invocation& invocation);
void convert(const Invocation& invocation);
void train(const Invocation& invocation);
void eval(const Invocation& invocation);
void report(const Invocation& invocation);
void encode(const Invocation& invocation);
void decode(const Invocation& invocation);
void predict(const Invocation& invocation);
void tune(const Invocation& invocation);
void reinforce(const Invocation& invocation);
void bench_step(const Invocation& invocation);
void bench_kernels(const Invocation& invocation);
void bench_read(const Invocation& invocation);
void bench_allreduce(const Invocation& invocation);
void scale(const Invocation& invocation);
void job(const Invocation& invocation);
void serve(const Invocation& invocation);
void doctor(const Invocation& invocation);
void completion(const Invocation& invocation);

struct Command {
  std::string_view name;
  std::string_view summary;
  void (*run)(const Invocation&);
};

std::span<const Command> all_commands();

/// Returns the command whose name the words start with, or null.
const Command* find_command(const Words& words);

}  // namespace whorl::app
