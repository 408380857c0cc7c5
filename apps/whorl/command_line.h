// Parses a subcommand's arguments by its tables of options.
#pragma once

#include <whorl/dist/ranks/world.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::app {

using namespace workflows;

/// One run of a subcommand.
struct Invocation {
  const dist::World& world;
  std::string command;  ///< As in "whorl bench step".
  std::string summary;  ///< The first line of the help.
  Words arguments;
  std::function<void(const Usage&)> see_usage;  ///< If set, `parse` passes the tables to it and parses nothing.

  /// Returns a context that shows messages and progress on the root's standard error for as long as it lives.
  Context context() const;
};

/// Sets the options' targets from the case file and the flags. Returns false if the command should not run, because
/// it has printed its help or `see_usage` is set.
bool parse(const Invocation& invocation, const Usage& usage);

}  // namespace whorl::app
