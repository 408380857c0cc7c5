// What every workflow is given beside its options: the ranks that run it, and where its messages go.
#pragma once

#include <whorl/core/progress_meter.h>
#include <whorl/dist/ranks/world.h>

#include <functional>
#include <string>

namespace whorl::nn {
struct Progress;
}

namespace whorl::workflows {

/// A workflow reports through these, on the root rank only. Any may be empty.
struct Callbacks {
  std::function<void(const std::string&)> on_message;    ///< A line for the user, such as a summary or a warning.
  std::function<void(const nn::Progress&)> on_progress;  ///< The state of training, at each logged step.
  /// How far any other long loop has come. A worker thread may make the call, but no two calls overlap.
  std::function<void(const WorkDone&)> on_work;
};

/// Pass a `dist::World` for a silent workflow, or `{world, callbacks}` to follow it.
struct Context {
  // NOLINTNEXTLINE(google-explicit-constructor): a world alone is a context
  Context(const dist::World& world, Callbacks callbacks = {}) : world(world), callbacks(std::move(callbacks)) {}

  void say(const std::string& line) const {
    if (world.is_root() && callbacks.on_message) callbacks.on_message(line);
  }

  /// Returns a listener that passes the reports of meters to `on_work`. A workflow keeps one while it runs.
  WorkListener listen() const { return WorkListener(world.is_root() ? callbacks.on_work : nullptr); }

  const dist::World& world;
  Callbacks callbacks;
};

}  // namespace whorl::workflows
