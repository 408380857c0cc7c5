// Stochastic gradient descent with momentum, as in torch.optim.SGD.
#pragma once

#include <whorl/nn/optim/optimizer.h>

namespace whorl::nn {

struct SgdOptions {
  float lr = 0.01F;
  float momentum = 0;
  float weight_decay = 0;
  float clip = 0;  ///< The largest norm that all gradients together may have, or 0 for no limit.
  std::vector<ParameterGroup> groups;
};

class Sgd : public Optimizer {
 public:
  explicit Sgd(const Parameters& parameters, const SgdOptions& options = {});

 protected:
  void update(const Slice& slice) override;

 private:
  SgdOptions options_;
};

}  // namespace whorl::nn
