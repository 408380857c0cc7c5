// Muon (Jordan et al., 2024), with the scale of Liu et al. (2025), so that it takes the rates that AdamW does.
#pragma once

#include <whorl/nn/optim/optimizer.h>

namespace whorl::nn {

struct MuonOptions {
  float lr = 0.004F;
  double momentum = 0.9;
  double beta2 = 0.99;
  float weight_decay = 0;
  float clip = 0;  ///< The largest norm that all gradients together may have, or 0 for no limit.
  std::vector<ParameterGroup> groups;
};

/// A layer's weights are a matrix with a row for each output. Muon makes the momentum of that matrix nearly orthogonal,
/// so that a step moves it alike in all directions. Other weights take AdamW's step: biases, spectral weights, and
/// matrices whose shorter side is under 8 or over 512. It cannot be sharded.
class Muon : public Optimizer {
 public:
  explicit Muon(const Parameters& parameters, const MuonOptions& options = {});

 protected:
  void update(const Slice& slice) override;

 private:
  MuonOptions options_;
};

}  // namespace whorl::nn
