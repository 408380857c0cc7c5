// A fixed-point copy of an autoencoder's decoder, which gives the same bits on every machine.
#pragma once

#include <whorl/codec/learned/exact_layers.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::codec {

/// Approximates the trained decoder of a "cae" model in integer arithmetic. Stored archives depend on every bit of its
/// output, so this arithmetic is part of the file format and must never change.
class ExactDecoder {
 public:
  static bool exists_for(const nn::Architecture& architecture) { return architecture.model == "cae"; }

  explicit ExactDecoder(const nn::TrainedModel& model);

  Shape latent_shape(const Shape& field) const { return architecture_.latent_shape(field); }

  /// Returns the physical values of a box of a sample, from the box's latent. Both are channels last.
  std::vector<double> decode(std::span<const float> latent, const io::Box& box) const;

 private:
  struct Stage {
    exact::Layer linear;
    exact::Layer hidden;
    exact::Layer correction;
    std::optional<Shape> unflattened;  ///< The shape to which a dense stage's result is reshaped.
  };

  nn::Architecture architecture_;
  io::Normalization normalization_;
  std::vector<Stage> stages_;
};

}  // namespace whorl::codec
