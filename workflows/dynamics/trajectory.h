// The longest trajectory of a report's data, along which a model's dynamics are judged.
#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/physics/fields.h>

namespace whorl::workflows {

struct Trajectory {
  /// Its frames are as far apart as the model's steps. An autoencoder takes every frame. The data must have a window.
  Trajectory(const nn::TrainedModel& model, const io::Dataset& data);

  /// Returns the sample that lies so many steps after the starting frames, from 1 to `leads`.
  Index sample_at(Index lead) const { return starts.sample(start, starts.task().history - 1 + lead); }
  /// Returns the times of the first so many leads.
  std::vector<double> times(std::size_t count) const;

  io::detail::Examples starts;
  Index start = 0;
  Index leads = 0;            ///< The frames that follow the starting ones.
  double step = 1;            ///< In the unit of the data's times, if it has any.
  std::string unit = "step";  ///< Of time. It is empty if the file has times, but names no unit.
  std::string time_label;
  std::string frequency_label;
};

}  // namespace whorl::workflows
