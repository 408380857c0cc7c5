#include <whorl/io/loading/timeline.h>
#include <whorl/io/select/series.h>
#include <whorl/io/select/times.h>

#include <algorithm>
#include <ranges>

namespace whorl::io::detail {
namespace {

/// Cuts the steps of a series at each gap, jump and uneven step in its times.
std::vector<Range> even_stretches(std::span<const Block> series, Index steps) {
  std::vector<double> times;
  double rounding = 0;
  for (const Block& block : series) {
    if (block.times.values.empty() || block.times.units != series.front().times.units) return {{.count = steps}};
    times.insert(times.end(), block.times.values.begin(), block.times.values.end());
    rounding = std::max(rounding, block.times.rounding);
  }
  const UsualStep usual(times, rounding);
  std::vector<Range> stretches{{.count = 1}};
  for (Index step = 1; step < steps; ++step) {
    if (!usual.fits(times[step] - times[step - 1])) stretches.push_back({.first = step});
    ++stretches.back().count;
  }
  return stretches;
}

}  // namespace

Timeline::Timeline(const Dataset& data, Index span) {
  // The whole data decides which step is the usual one, so that every subset has the same.
  const std::span<const Block> all = data.whole().blocks();
  const Range wanted = data.range();
  for (const Range blocks : series_in(all)) {
    const std::span<const Block> series = all.subspan(blocks.first, blocks.count);
    if (series.back().samples.end() <= wanted.first || series.front().samples.first >= wanted.end()) continue;
    const Range pieces{.first = std::ssize(pieces_), .count = blocks.count};
    Index steps = 0;
    for (const Block& block : series) {
      pieces_.push_back({.first_sample = block.samples.first - wanted.first,
                         .first_time = std::exchange(steps, steps + block.time_steps()),
                         .times = block.time_steps(),
                         .inner = block.inner_samples()});
    }
    const std::vector<Range> stretches = even_stretches(series, steps);
    for (Index lane = 0; lane < series.front().lanes(); ++lane)
      add_trajectories({.pieces = pieces, .lane = lane}, stretches, data.size(), span);
  }
}

void Timeline::add_trajectories(Trajectory trajectory, std::span<const Range> stretches, Index samples, Index span) {
  const auto times_before = [&](Index sample) {
    const auto all = std::views::iota(Index{0}, stretches.back().end());
    return static_cast<Index>(
        std::ranges::partition_point(all, [&](Index time) { return sample_at(trajectory, time) < sample; }) -
        all.begin());
  };
  const Index first = times_before(0);
  const Index end = times_before(samples);
  for (const Range stretch : stretches) {
    if (stretch.first > first && stretch.first < end && uneven_steps_++ == 0)
      first_uneven_sample_ = sample_at(trajectory, stretch.first);
    trajectory.first_time = std::max(first, stretch.first);
    trajectory.first_window = windows_;
    const Index length = trajectory.length = std::min(end, stretch.end()) - trajectory.first_time;
    longest_ = std::max(longest_, length);
    if (length < span) continue;
    trajectories_.push_back(trajectory);
    windows_ += length - span + 1;
  }
}

Index Timeline::sample_at(const Trajectory& trajectory, Index time) const {
  const auto pieces = std::span(pieces_).subspan(trajectory.pieces.first, trajectory.pieces.count);
  const Piece& piece = *(std::ranges::upper_bound(pieces, time, {}, &Piece::first_time) - 1);
  return piece.first_sample + (trajectory.lane / piece.inner * piece.times + time - piece.first_time) * piece.inner +
         trajectory.lane % piece.inner;
}

const Timeline::Trajectory& Timeline::trajectory_of(Index window) const {
  return *(std::ranges::upper_bound(trajectories_, window, {}, &Trajectory::first_window) - 1);
}

Index Timeline::steps_after(Index window) const {
  const Trajectory& trajectory = trajectory_of(window);
  return trajectory.length - 1 - (window - trajectory.first_window);
}

Index Timeline::sample(Index window, Index steps) const {
  const Trajectory& trajectory = trajectory_of(window);
  return sample_at(trajectory, trajectory.first_time + window - trajectory.first_window + steps);
}

}  // namespace whorl::io::detail
