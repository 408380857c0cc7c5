// What a task needs to write a model's predictions.
#pragma once

#include <whorl/nn/infer/prediction.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct Predictor {
  const Context& context;
  const nn::TrainedModel& model;
  const io::Dataset& data;
  Device device;
  std::string out;

  /// Returns the name of the file for ParaView that goes with `out`.
  std::string xdmf() const;

  /// Writes the normalised fields that `frame` returns in turn. `letter` names the axis of samples.
  void write_fields(char letter, const Shape& shape, const io::Coordinates& coordinates,
                    const std::function<std::vector<float>(Index)>& frame) const;
};

/// Returns the next frame, with NaN where the input's last frame is masked, or nothing if the model overflowed.
std::optional<std::vector<float>> next_masked_frame(nn::Prediction& prediction);

}  // namespace whorl::workflows
