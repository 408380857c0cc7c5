// LAMB (You et al., 2020), an optimiser for large batches.
#pragma once

#include <whorl/nn/optim/optimizer.h>

namespace whorl::nn {

struct LambOptions {
  float lr = 0.01F;  ///< The fraction of its own norm by which a tensor moves in a step.
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  float clip = 0;  ///< The largest norm that all gradients together may have, or 0 for no limit.
  std::vector<ParameterGroup> groups;
};

/// Adam, with each tensor's step scaled to the norm of its weights. Biases and the weights of normalisation layers take
/// Adam's own step, because a tensor that starts at zero would otherwise hardly move.
class Lamb : public Optimizer {
 public:
  explicit Lamb(const Parameters& parameters, const LambOptions& options = {});

 protected:
  void update(const Slice& slice) override;

 private:
  LambOptions options_;
  Tensor table_;  // for each tensor: its end in the flat buffers, in blocks, and whether its step is scaled
};

}  // namespace whorl::nn
