// Applying a trained model to one example, with the results on the host.
#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/frame_file.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/infer/tiled_model.h>

#include <deque>

namespace whorl::nn {

/// The frames that a model predicts from one example's input. All values are normalised and channels last.
class Prediction {
 public:
  struct Tile {
    io::Box box;
    std::vector<float> values;          ///< The prediction, which has values in masked cells too.
    std::span<const float> last_frame;  ///< The last frame of the example's input, with NaN where it is masked.
  };

  /// `steps` is how often `next` will be called. Each of those calls takes `gap` steps of the model. If a field is cut
  /// into tiles, its latest frames go to temporary files.
  Prediction(const TiledModel& model, const io::detail::Examples& examples, Index example, Index steps = 1,
             Index gap = 1);

  /// Passes each tile of the predicted field to `take`. Each call advances a next-step model.
  void next(const std::function<void(Tile&)>& take);
  /// Does the same for only a box of the field. No step can follow.
  void next_within(const io::Box& box, const std::function<void(Tile&)>& take);

 private:
  void take_step(const std::function<void(Tile&)>& take);
  Tensor next_from_latent(const FieldSource& input);
  /// Reads a box of the input's last frame, which a defilter's example has to compute.
  void read_last_frame(const io::Box& box, float* values) const;

  const TiledModel& model_;
  const io::detail::Examples& examples_;
  Index example_;
  Index steps_left_;
  Index gap_;
  Index steps_taken_ = 0;
  std::deque<Tensor> decoded_ahead_;
  std::optional<Rollout> in_latent_;  // of a reduced-order model
  std::deque<FieldSource> history_;
  std::deque<FrameFile> files_;  // taken in turn
  std::vector<float> last_frame_;
};

/// Returns a regression's predictions for one sample, in physical units.
std::vector<double> predict_numbers(const TrainedModel& model, const io::detail::Examples& examples, Index sample,
                                    Device device);

}  // namespace whorl::nn
