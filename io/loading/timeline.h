// Which samples follow one another in time.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// The windows of `span` successive time steps that lie within one trajectory, and within the data's subset.
/// Where the data has times, a gap or an uneven step ends a trajectory.
class Timeline {
 public:
  Timeline(const Dataset& data, Index span);

  Index windows() const { return windows_; }
  /// Returns the number of trajectories that hold at least one window.
  Index trajectories() const { return std::ssize(trajectories_); }
  /// Returns the number of time steps in the longest trajectory.
  Index longest() const { return longest_; }

  /// Return how often the times end a trajectory, and the sample after the first such step.
  Index uneven_steps() const { return uneven_steps_; }
  Index first_uneven_sample() const { return first_uneven_sample_; }

  /// Returns the sample that lies `steps` time steps after a window's start.
  Index sample(Index window, Index steps) const;
  /// Returns the number of time steps that follow a window's start in its trajectory.
  Index steps_after(Index window) const;

 private:
  /// A block's samples, as (outer, times, inner). Each pair of an outer and an inner index is a lane.
  struct Piece {
    Index first_sample;
    Index first_time;
    Index times;
    Index inner;
  };

  /// One lane through pieces that continue each other.
  struct Trajectory {
    Range pieces;
    Index lane;
    Index first_time = 0;
    Index first_window = 0;
    Index length = 0;
  };

  void add_trajectories(Trajectory trajectory, std::span<const Range> stretches, Index samples, Index span);
  const Trajectory& trajectory_of(Index window) const;
  Index sample_at(const Trajectory& trajectory, Index time) const;

  std::vector<Piece> pieces_;
  std::vector<Trajectory> trajectories_;
  Index windows_ = 0;
  Index longest_ = 0;
  Index uneven_steps_ = 0;
  Index first_uneven_sample_ = 0;
};

}  // namespace whorl::io::detail
