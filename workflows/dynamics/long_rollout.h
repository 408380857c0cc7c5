// The statistics of one long rollout, beside those of the data.
#pragma once

#include <whorl/workflows/dynamics/trajectory.h>
#include <whorl/workflows/report/plane.h>

namespace whorl::workflows {

struct LongRollout {
  /// What is kept of the frames of the data, or of the model. Fields are physical, less `Reconstructions::offsets`.
  struct History {
    std::vector<double> energy;
    std::vector<double> probe;
    physics::Fields mean;
    physics::Fields rms;
    physics::Fields late;                     ///< A few frames of the last quarter.
    std::vector<std::vector<double>> planes;  ///< Of the probe's channel, at every `plane_gap`-th step.
  };

  /// Follows a trajectory for at most `steps` steps. If that is short, the model goes on alone. It stops where it blows
  /// up. `fields` describes the data, and must not be cut.
  LongRollout(const nn::TrainedModel& trained, const Trajectory& trajectory, const Reconstructions& fields, Index steps,
              Device device);

  History data;
  History model;
  std::vector<Index> energy_channels;
  Index probe = 0;  ///< The index in a frame of the value that varies most in the data.
  std::optional<Plane> plane;
  Index plane_gap = 1;
  /// Of the fluctuations about the data's mean field, with those of the data.
  std::vector<double> correlation;
  std::vector<double> correlation_of_persistence;
  bool has_blown_up = false;
};

}  // namespace whorl::workflows
