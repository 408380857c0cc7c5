#pragma once

#include <whorl/dist/ranks/world.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::app {

using namespace workflows;

/// One run of a subcommand.
struct Invocation {
  const dist::World& world;
  std::string command;  ///< "whorl bench step"
  std::string summary;
  Words arguments;
  std::function<void(const Usage&)> see_usage;  ///< If set, the command only shows its flags to this.

  /// Returns a context that prints messages to standard error, and shows training's progress line there.
  Context context() const;
};

/// Sets the flags' targets. Returns false if there was only help to print.
bool parse(const Invocation& invocation, const Usage& usage);

}  // namespace whorl::app
