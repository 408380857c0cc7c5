// Asynchronous successive halving (Li et al., 2020). Trials are compared at a few lengths, called rungs, and only the
// best go on. Every rank keeps a copy of the state, and makes the same calls on it.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/workflows/support/rollout_outcome.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whorl::workflows {

struct Trial {
  struct Result {
    Index step;
    double vrmse;
    RolloutOutcome rollout = RolloutOutcome::holds;

    /// The lowest is the best. A small error after one step does not make up for a worse rollout.
    std::pair<RolloutOutcome, double> standing() const { return {rollout, vrmse}; }
  };

  std::vector<Result> results;  ///< One for each rung that the trial has reached.
  Index steps = 0;              ///< The steps taken, including those towards a rung that was never reached.
  std::string failure;          ///< Why the trial failed, or empty.
  bool is_running = false;
};

struct Halving {
  /// Returns the fraction of a whole run that a trial has taken when it reaches a rung.
  double fraction_at(Index rung) const;

  /// Return the training that is done, and about how much the whole search takes, both in whole runs.
  double work_done() const;
  double work_expected() const;

  /// Returns the trial that should go on to its next rung now, if any, and marks it as running.
  std::optional<Index> start_next();

  /// Returns the trials' numbers, best first: by the rung reached, and then by the standing there. Failed trials come
  /// last.
  std::vector<Index> ranking() const;

  Index rungs = 3;
  Index reduction = 3;  ///< One trial in so many goes on from each rung, for so many times the steps.
  std::vector<Trial> trials;
};

}  // namespace whorl::workflows
