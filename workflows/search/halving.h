// Asynchronous successive halving (Li et al., 2020). Every rank keeps a copy, and makes the same calls on it.
#pragma once

#include <whorl/core/shape.h>

#include <optional>
#include <vector>

namespace whorl::workflows {

struct Trial {
  struct Result {
    Index step;
    double vrmse;
  };

  std::vector<Result> results;  ///< One for each rung that it has reached.
  Index steps = 0;              ///< That it has taken, towards a rung that it failed to reach too.
  std::string failure;
  bool is_running = false;
};

struct Halving {
  /// The share of a whole run that a trial has taken when it reaches a rung.
  double fraction_at(Index rung) const;

  /// The trial that should go on to its next rung now, if any. It is marked as running.
  std::optional<Index> start_next();

  /// Best first: by the rung reached, and then by the error there. Trials that failed come last.
  std::vector<Index> ranking() const;

  Index rungs = 3;
  Index reduction = 3;  ///< One in so many goes on from each rung, for so many times the steps.
  std::vector<Trial> trials;
};

}  // namespace whorl::workflows
