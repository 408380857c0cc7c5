// The description of an episode, and its result.
#pragma once

#include <whorl/apps/rl/learner.h>

#include <optional>
#include <string>

namespace whorl::rl {

/// An episode that is waiting to run.
struct Episode {
  /// Training explores with noise. The other two kinds evaluate: the policy without noise, and a uniform constant.
  enum class Kind : std::uint8_t { training, greedy, constant };

  Kind kind = Kind::training;
  std::string start;
  Index number = 0;              ///< The group of a training episode, or the iteration that a greedy one evaluates.
  std::shared_ptr<Actor> actor;  ///< The actor of a greedy episode. Training always uses the latest actor.
  double constant = 0;
  Index failures = 0;
};

/// The measurements of a finished episode.
struct Score {
  double total = 0;  ///< The undiscounted return.
  double mean_cs = 0;
  double cs_spread = 0;          ///< The standard deviation of Cs over elements and steps.
  std::vector<double> spectrum;  ///< The energy spectrum, averaged over the steps.
};

struct EpisodeResult {
  Episode episode;
  Trajectory trajectory;  ///< Recorded for training episodes only.
  Score score;
  std::string failure;  ///< Why the solver failed. If this is set, `trajectory` and `score` are empty.
};

}  // namespace whorl::rl
