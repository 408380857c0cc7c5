// Applying a trained model to one example, with the results on the host.
#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

/// All fields are normalised and channels last.
class Prediction {
 public:
  Prediction(const TrainedModel& model, const io::detail::Examples& examples, const io::detail::Examples::Crop& cut,
             Device device);

  /// Returns the last frame of the input, with NaN where it is masked.
  const std::vector<float>& last_frame() const { return last_frame_; }

  /// Returns the predicted field, which has values in masked cells too. Each call advances a next-step model by a step.
  std::vector<float> next();
  /// Returns a regression's predictions, in physical units.
  std::vector<double> numbers();

 private:
  Prediction(const TrainedModel& model, std::vector<float> input, const Shape& frame, Device device);

  const io::TaskSpec& task_;
  std::vector<float> last_frame_;
  Rollout rollout_;
};

}  // namespace whorl::nn
