#pragma once

#include <whorl/apps/rl/learner.h>

#include <optional>
#include <string>

namespace whorl::app {

/// An episode that is to be run.
struct Episode {
  enum class Kind : std::uint8_t { training, greedy, constant };

  Kind kind = Kind::training;
  std::string start;
  Index number = 0;                  ///< Of its group of peers, or of the iteration whose actor a greedy one judges.
  std::shared_ptr<rl::Actor> actor;  ///< For a greedy one. Training always takes the latest.
  double constant = 0;
  Index failures = 0;
};

/// How an episode went.
struct Score {
  double total = 0;  ///< The return, undiscounted.
  double mean_cs = 0;
  double cs_spread = 0;          ///< The standard deviation over elements and steps.
  std::vector<double> spectrum;  ///< The mean over its steps.
};

struct Result {
  Episode episode;
  rl::Trajectory trajectory;  ///< Only from training.
  Score score;
  std::string failure;  ///< If not empty, the others mean nothing.
};

}  // namespace whorl::app
