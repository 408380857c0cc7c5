// Batch norm and group norm, as functions and as layers.
#pragma once

#include <whorl/nn/modules/module.h>

namespace whorl::nn {

struct BatchNormOptions {
  Tensor running_mean;  ///< Both running statistics are optional in training, which updates them in place.
  Tensor running_variance;
  bool training = true;  ///< Uses the batch's statistics, and not the running ones.
  double momentum = 0.1;
  double epsilon = 1e-5;
  std::shared_ptr<dist::Communicator> communicator;  ///< If set, the statistics cover all of these ranks.
};

/// The arguments of a batch norm, as a `Prologue` takes them.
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

  /// Returns this layer for a `Prologue`, which applies it in place of `forward`.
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
