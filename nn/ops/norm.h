#pragma once

#include <whorl/nn/modules/module.h>

namespace whorl::nn {

struct BatchNormOptions {
  Tensor running_mean;  ///< Optional while training, when they are updated in place.
  Tensor running_variance;
  bool training = true;  ///< Measure the batch, instead of using the running statistics.
  double momentum = 0.1;
  double epsilon = 1e-5;
  std::shared_ptr<dist::Communicator> communicator;  ///< Makes it the batch of all ranks.
};

/// A batch norm, as a value.
struct NormStep {
  Tensor weight;
  Tensor bias;
  BatchNormOptions options;
};

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const BatchNormOptions& options = {});

/// Normalises each sample's groups of neighbouring channels.
Tensor group_norm(const Tensor& x, Index groups, const Tensor& weight, const Tensor& bias, double epsilon = 1e-5);

class BatchNorm : public Module {
 public:
  explicit BatchNorm(Index channels);
  Tensor forward(const Tensor& x) override;

  /// For a fused op to carry out.
  NormStep step() const;

 private:
  Variable& weight_;
  Variable& bias_;
  Variable& running_mean_;
  Variable& running_variance_;
};

class GroupNorm : public Module {
 public:
  GroupNorm(Index groups, Index channels);
  Tensor forward(const Tensor& x) override;

 private:
  Index groups_;
  Variable& weight_;
  Variable& bias_;
};

}  // namespace whorl::nn
