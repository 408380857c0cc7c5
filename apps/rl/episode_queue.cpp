#include <whorl/apps/rl/episode_queue.h>

namespace whorl::rl {

EpisodeQueue::EpisodeQueue(const Settings& settings, Index iterations_done)
    : settings_(settings),
      groups_in_batch_(settings.episodes / settings.peers),
      next_group_(iterations_done * groups_in_batch_) {}

std::optional<Episode> EpisodeQueue::next() {
  if (waiting_.empty()) {
    if (next_group_ >= settings_.iterations * groups_in_batch_ || std::ssize(finished_) >= groups_in_batch_)
      return std::nullopt;
    const std::string& start = settings_.starts[next_group_ % std::ssize(settings_.starts)];
    waiting_.assign(settings_.peers, {.start = start, .number = next_group_++});
  }
  Episode episode = std::move(waiting_.front());
  waiting_.pop_front();
  return episode;
}

void EpisodeQueue::collect(EpisodeResult result) {
  const Index group = result.episode.number;
  unfinished_[group].push_back(std::move(result));
  if (std::ssize(unfinished_[group]) == settings_.peers)
    finished_.push_back(std::move(unfinished_.extract(group).mapped()));
}

std::optional<EpisodeQueue::Batch> EpisodeQueue::take_batch() {
  if (std::ssize(finished_) < groups_in_batch_) return std::nullopt;
  Batch batch{.episodes = std::vector<Peers>(groups_in_batch_)};
  for (Peers& peers : batch.episodes) {
    for (EpisodeResult& result : finished_.front()) {
      peers.push_back(std::move(result.trajectory));
      batch.mean_return += result.score.total / static_cast<double>(settings_.episodes);
      batch.mean_cs += result.score.mean_cs / static_cast<double>(settings_.episodes);
    }
    finished_.pop_front();
  }
  return batch;
}

}  // namespace whorl::rl
