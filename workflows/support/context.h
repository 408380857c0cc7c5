// What every workflow is given beside its options: the ranks that run it, and where its messages go.
#pragma once

#include <whorl/dist/ranks/world.h>

#include <functional>
#include <string>

namespace whorl::nn {
struct Progress;
}

namespace whorl::workflows {

/// A workflow reports through these, on the root rank only. Either may be empty.
struct Callbacks {
  std::function<void(const std::string&)> on_message;    ///< A line for the user, such as a summary or a warning.
  std::function<void(const nn::Progress&)> on_progress;  ///< The state of training, at each logged step.
};

/// Pass a `dist::World` for a silent workflow, or `{world, callbacks}` to follow it.
struct Context {
  // NOLINTNEXTLINE(google-explicit-constructor): a world alone is a context
  Context(const dist::World& world, Callbacks callbacks = {}) : world(world), callbacks(std::move(callbacks)) {}

  void say(const std::string& line) const {
    if (world.is_root() && callbacks.on_message) callbacks.on_message(line);
  }

  const dist::World& world;
  Callbacks callbacks;
};

}  // namespace whorl::workflows
