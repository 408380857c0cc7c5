// Schedules episodes, and collects finished ones into batches for the learner.
#pragma once

#include <whorl/apps/rl/episode.h>
#include <whorl/apps/rl/settings.h>

#include <deque>

namespace whorl::rl {

/// A batch takes the groups of peers that finish first, whenever they began.
class EpisodeQueue {
 public:
  struct Batch {
    std::vector<Peers> episodes;
    double mean_return = 0;
    double mean_cs = 0;
  };

  EpisodeQueue(const Settings& settings, Index iterations_done);

  /// Queues an evaluation episode or a retry, which runs before any new training episode.
  void add(Episode episode) { waiting_.push_back(std::move(episode)); }

  /// Returns the next episode to start. No new training episode starts while a whole batch waits for the learner, since
  /// its data would only grow stale.
  std::optional<Episode> next();

  /// Stores the result of a training episode.
  void collect(EpisodeResult result);
  /// Returns a batch once enough groups have finished.
  std::optional<Batch> take_batch();

 private:
  const Settings& settings_;
  Index groups_in_batch_;
  Index next_group_;
  std::deque<Episode> waiting_;
  std::map<Index, std::vector<EpisodeResult>> unfinished_;
  std::deque<std::vector<EpisodeResult>> finished_;
};

}  // namespace whorl::rl
