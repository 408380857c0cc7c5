// Adam and AdamW, as in torch.optim.
#pragma once

#include <whorl/nn/optim/optimizer.h>

namespace whorl::nn {

struct AdamOptions {
  float lr = 1e-3F;
  double beta1 = 0.9;
  double beta2 = 0.999;
  float epsilon = 1e-8F;
  float weight_decay = 0;
  bool decoupled = false;  ///< Selects AdamW, whose decay acts on the weights and not through the gradient.
  float clip = 0;          ///< The largest norm that all gradients together may have, or 0 for no limit.
  std::vector<ParameterGroup> groups;
};

class Adam : public Optimizer {
 public:
  explicit Adam(const Parameters& parameters, const AdamOptions& options = {});

 protected:
  void update(const Slice& slice) override;

 private:
  AdamOptions options_;
};

}  // namespace whorl::nn
