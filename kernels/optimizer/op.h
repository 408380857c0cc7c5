// The optimisers' in-place updates of the flat parameter buffer, with PyTorch's formulas. Values that change between
// steps (the learning rate, the step count, the norm) are read from device memory, so that a CUDA graph can replay a
// step.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::optimizer {

/// Scales the gradients down to a norm of `max_norm`, if their norm is larger.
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
  View step;  ///< The step count, starting at 1.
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

/// LAMB's first step. Updates Adam's moments, and replaces the gradients by Adam's direction plus the weight decay.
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

/// Describes the tensors in a flat buffer. A kernel may be given only a part of the buffer.
struct Tensors {
  static constexpr Index block = 16;
  /// Two numbers for each tensor: its end, in blocks, and 1 if LAMB's trust ratio applies to it or else 0.
  View table;
  Index first = 0;  ///< Where the part starts in the buffer, in values.

  constexpr Index count() const { return table.size() / 2; }
};

/// Computes `factor` times the squared norm of each tensor.
struct Lengths {
  static constexpr std::string_view name = "optimizer.lengths";
  Tensors tensors;
  float factor = 1;
  View values;
  View minus;  ///< Optional: subtracted from the values first.
  Output squares;

  auto operands() { return std::tie(tensors.table, values, minus, squares); }
  constexpr const View& subject() const { return values; }
  constexpr const Output& total() const { return squares; }
};

/// LAMB's second step. Moves each tensor along its direction, by the learning rate times the norm of its weights. A
/// tensor without a trust ratio, or whose weights or direction have the norm 0, moves as in Adam.
struct Lamb {
  static constexpr std::string_view name = "optimizer.lamb";
  Tensors tensors;
  View learning_rate;
  View squares;  ///< The squared norms of all tensors' weights, followed by those of their directions.
  View direction;
  View weights;
  View rounded;  ///< Optional, on a GPU: gets the new weights in bfloat16.

  auto operands() { return std::tie(tensors.table, learning_rate, squares, direction, weights, rounded, weights); }
  constexpr const View& subject() const { return weights; }
};

/// Updates each layer's running estimates of its gradient's signal and noise, and writes signal / (signal + noise) to
/// `shares`.
struct Noise {
  static constexpr std::string_view name = "optimizer.noise";
  float samples = 1;  ///< The number of samples in this step's batch.
  float pieces = 1;   ///< The number of disjoint pieces of the batch whose gradients were measured.
  float decay = 0.95F;
  float least_share = 0;
  View step;     ///< The step count, starting at 1.
  View squares;  ///< The squared norm of the batch's mean gradient.
  /// The squared norms of the pieces' mean gradients, averaged with their samples as weights. With a single piece, this
  /// is the squared norm of the gradient's change since the previous step, and is ignored in the first step.
  View spread;
  View signal;    ///< The estimated squared norm of the gradient over all data.
  View variance;  ///< The estimated variance of one sample's gradient.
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
