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

}  // namespace whorl::kernels::optimizer
