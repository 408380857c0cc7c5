#pragma once

#include <whorl/nn/infer/trained_model.h>

namespace whorl::codec {

/// The decoder of a "cae" in fixed point. It is close to the one that was trained, and gives the same bits everywhere.
/// Files depend on every one of them, so its arithmetic must never change: docs/compression.md states it.
class ExactDecoder {
 public:
  static bool exists_for(const nn::Architecture& architecture) { return architecture.model == "cae"; }

  explicit ExactDecoder(const nn::TrainedModel& model);

  Shape latent_shape(const Shape& field) const { return architecture_.latent_shape(field); }

  /// Physical values for a box of a sample, from its latent. Both are channels last.
  std::vector<double> decode(std::span<const float> latent, const io::Box& box) const;

  /// One sample of whole numbers.
  struct Numbers {
    Shape shape;
    std::vector<double> values;
  };

  /// Each input cell adds a patch to the output: a transposed convolution, as which an ordinary one can be written.
  struct Layer {
    Shape kernel;  ///< Inputs, taps and outputs.
    Extent stride;
    Extent before;
    std::vector<double> weights;  ///< A padded row for each input.
    std::vector<double> bias;
    double largest_input;
  };

 private:
  struct Stage {
    Layer linear;
    Layer hidden;
    Layer correction;
    std::optional<Shape> unflattened;  ///< Of a dense one's result.
  };

  nn::Architecture architecture_;
  io::Normalization normalization_;
  std::vector<Stage> stages_;
};

}  // namespace whorl::codec
