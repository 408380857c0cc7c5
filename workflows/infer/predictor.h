// What a task needs to write a model's predictions.
#pragma once

#include <whorl/nn/infer/prediction.h>
#include <whorl/workflows/infer/frame_times.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct Predictor {
  const Context& context;
  const nn::TrainedModel& model;
  const io::Dataset& data;
  Device device;
  std::optional<double> time_step;  ///< Of a next-step model, if it is known. Only the root has it.
  std::string out;

  /// Returns the name of the file for ParaView that goes with `out`.
  std::string xdmf() const;

  /// Writes one tile of a field, with NaN where the input's last frame is masked.
  using WriteTile = std::function<void(nn::Prediction::Tile&)>;

  /// Calls `predict` for each field in turn, which passes its tiles on.
  void write_fields(const FrameTimes& frames, const Shape& shape, const io::Coordinates& coordinates,
                    const std::function<void(Index, const WriteTile&)>& predict) const;
};

}  // namespace whorl::workflows
