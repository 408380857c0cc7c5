// Codes the latents of a model that was trained for bytes, with the probabilities that its prior gives them.
#pragma once

#include <whorl/codec/entropy/integer_coder.h>
#include <whorl/codec/learned/exact_decoder.h>
#include <whorl/nn/models/latent_prior.h>

namespace whorl::codec {

/// A fixed-point copy of `nn::LatentPrior` and of the model's decoder. Any thread may use it.
class LatentCoder {
 public:
  explicit LatentCoder(const nn::TrainedModel& model);

  /// Returns the quantisation step that the model was trained around.
  double usual_step() const { return usual_step_; }

  /// Codes the latents of a box in successive frames, rounded to about `step`. The decoder gives neither. Returns the
  /// physical values that the model restores from them: for each channel, the cells of one frame after another.
  template <class Coder>
  std::vector<std::vector<double>> code(Coder& coder, const io::Box& box, Index frames,
                                        std::span<const float> latents = {}, double step = 0) const;

 private:
  struct Group {
    Range channels;
    exact::Layer white_cells;
    std::optional<exact::Layer> all_cells;
    exact::Layer mix;
    exact::Layer output;
  };
  template <class Coder>
  class FrameCoder;

  nn::PriorLayout layout_;
  Index channels_;
  ExactDecoder decoder_;
  std::vector<float> spreads_;
  double usual_step_;
  exact::Layer context_;
  std::optional<exact::Layer> previous_mean_;
  std::vector<Group> groups_;
};

}  // namespace whorl::codec
