// Updates of the flat parameter buffer, in place, by PyTorch's formulas. What changes from step to step
// (the learning rate, the step count, the norm) is read from the device, so that a step can be replayed.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::optimizer {

/// Scales the gradients down to a norm of `max_norm`, if they are longer.
struct Clip {
  static constexpr std::string_view name = "optimizer.clip";
  float max_norm = 1;
  View squared_norm;
  View gradients;

  auto operands() { return std::tie(squared_norm, gradients, gradients); }
  constexpr const View& subject() const { return gradients; }
};

struct Sgd {
  static constexpr std::string_view name = "optimizer.sgd";
  float momentum = 0;
  float weight_decay = 0;
  View learning_rate;
  View gradients;
  View velocity;
  View weights;
  View rounded;  ///< Optional, on a GPU: gets the new weights in bfloat16.

  auto operands() { return std::tie(learning_rate, gradients, velocity, weights, rounded, velocity, weights); }
  constexpr const View& subject() const { return weights; }
};

struct Adam {
  static constexpr std::string_view name = "optimizer.adam";
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  float weight_decay = 0;     ///< Added to the gradient, as in Adam.
  float decoupled_decay = 0;  ///< Taken from the weights, as in AdamW.
  View learning_rate;
  View step;  ///< From 1.
  View gradients;
  View mean;
  View mean_square;
  View weights;
  View rounded;  ///< Optional, on a GPU: gets the new weights in bfloat16.

  auto operands() {
    return std::tie(learning_rate, step, gradients, mean, mean_square, weights, rounded, mean, mean_square, weights);
  }
  constexpr const View& subject() const { return weights; }
};

/// LAMB's first step: moves Adam's averages, and replaces the gradients by Adam's direction plus the weights' decay.
struct Direction {
  static constexpr std::string_view name = "optimizer.direction";
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-6F;
  float weight_decay = 0;
  View step;
  View weights;
  View gradients;
  View mean;
  View mean_square;

  auto operands() { return std::tie(step, weights, gradients, mean, mean_square, gradients, mean, mean_square); }
  constexpr const View& subject() const { return weights; }
};

/// The tensors of a flat buffer, of which a kernel may get only a part.
struct Tensors {
  static constexpr Index block = 16;
  View table;       ///< For each tensor, where it ends in blocks, and 1 if its step is scaled to its weights or else 0.
  Index first = 0;  ///< Where the part starts in the buffer, in values.

  constexpr Index count() const { return table.size() / 2; }
};

/// For each tensor, `factor` times the sum of its values' squares.
struct Lengths {
  static constexpr std::string_view name = "optimizer.lengths";
  Tensors tensors;
  float factor = 1;
  View values;
  View minus;  ///< Optional: taken from the values first.
  Output squares;

  auto operands() { return std::tie(tensors.table, values, minus, squares); }
  constexpr const View& subject() const { return values; }
  constexpr const Output& total() const { return squares; }
};

/// Moves each tensor along its direction by the learning rate times its own length. One that is not scaled, or either
/// of whose lengths is 0, moves as in Adam.
struct Lamb {
  static constexpr std::string_view name = "optimizer.lamb";
  Tensors tensors;
  View learning_rate;
  View squares;  ///< Of each tensor's weights, and then of each one's direction.
  View direction;
  View weights;
  View rounded;  ///< Optional, on a GPU: gets the new weights in bfloat16.

  auto operands() { return std::tie(tensors.table, learning_rate, squares, direction, weights, rounded, weights); }
  constexpr const View& subject() const { return weights; }
};

/// Moves each layer's averages of its gradient's signal and noise, and gives it the signal's share of their sum.
struct Noise {
  static constexpr std::string_view name = "optimizer.noise";
  float samples = 1;  ///< In this step's batch,
  float pieces = 1;   ///< and the disjoint parts of it whose gradients were measured.
  float decay = 0.95F;
  float least_share = 0;
  View step;     ///< From 1.
  View squares;  ///< Of the batch's mean gradient.
  /// The squares of the pieces' mean gradients, averaged by their samples. Of one piece: the squares of the change
  /// since the step before, which the first step lacks.
  View spread;
  View signal;    ///< The squared length of the gradient over all data.
  View variance;  ///< Of one sample's gradient.
  View shares;

  auto operands() { return std::tie(step, squares, spread, signal, variance, signal, variance, shares); }
  constexpr const View& subject() const { return squares; }
};

/// Multiplies each tensor by a factor of its own.
struct Scale {
  static constexpr std::string_view name = "optimizer.scale";
  Tensors tensors;
  View factors;
  View values;

  auto operands() { return std::tie(tensors.table, factors, values, values); }
  constexpr const View& subject() const { return values; }
};

}  // namespace whorl::kernels::optimizer
