#pragma once

#include <whorl/apps/rl/episode.h>
#include <whorl/apps/rl/settings.h>

#include <deque>

namespace whorl::app {

/// Which episode runs next, and which the learner gets. It takes the first that are finished, whenever they began.
class EpisodeQueue {
 public:
  struct Batch {
    std::vector<rl::Peers> episodes;
    double mean_return = 0;
    double mean_cs = 0;
  };

  EpisodeQueue(const RlSettings& settings, Index iterations_done);

  /// Before any new one for training.
  void add(Episode episode) { waiting_.push_back(std::move(episode)); }

  /// Nothing while a whole batch waits for the learner, since more would only grow stale.
  std::optional<Episode> next();

  void collect(Result result);
  std::optional<Batch> take_batch();

 private:
  const RlSettings& settings_;
  Index groups_in_batch_;
  Index next_group_;
  std::deque<Episode> waiting_;
  std::map<Index, std::vector<Result>> unfinished_;
  std::deque<std::vector<Result>> finished_;
};

}  // namespace whorl::app
