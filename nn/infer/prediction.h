#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

/// A trained model at work on one input, seen from the host. Fields are normalised and channels last, and NaN where
/// they are masked.
class Prediction {
 public:
  Prediction(const TrainedModel& model, const io::detail::Examples& examples, const io::detail::Examples::Crop& cut,
             Device device);

  /// What a model that changes nothing would give.
  const std::vector<float>& last_frame() const { return last_frame_; }

  /// The model's field, with values in masked cells too. A next-step model goes on with each call.
  std::vector<float> next();
  /// A regression's, in physical units.
  std::vector<double> numbers();

 private:
  Prediction(const TrainedModel& model, std::vector<float> input, const Shape& frame, Device device);

  const io::Task& task_;
  std::vector<float> last_frame_;
  Rollout rollout_;
};

}  // namespace whorl::nn
