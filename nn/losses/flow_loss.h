#pragma once

#include <whorl/io/select/geometry.h>
#include <whorl/nn/losses/loss.h>

#include <functional>

namespace whorl::nn {

struct FlowLossOptions {
  /// Weighs the error, and each of its derivatives.
  std::function<Tensor(const Tensor&, const io::Batch&)> penalty = [](const Tensor& x, const io::Batch& batch) {
    return mse(x, batch);
  };
  double gradient_weight = 0;
  double divergence_weight = 0;
  io::Geometry geometry;  ///< Its periodic axes must be those of the loader's `metric`.
  io::Normalization normalization;
};

/// A reconstruction's loss with terms for the gradient and the divergence of its error, on a grid that may be
/// stretched. Lengths are in units of a typical cell of `data`. The batches need a metric.
class FlowLoss {
 public:
  FlowLoss(const io::Dataset& data, Device device, FlowLossOptions options);

  Tensor operator()(const Tensor& prediction, const io::Batch& batch) const;

 private:
  /// Differences along one axis, and the matrix that picks their distances out of the metric.
  struct Derivative {
    int axis;
    Tensor stencil;
    Tensor per_length;
  };

  Tensor apply(const Derivative& derivative, const Tensor& error, const io::Batch& batch) const;
  Tensor penalty_on(const Tensor& x, const io::Batch& batch, double weight) const;

  FlowLossOptions options_;
  std::vector<Derivative> gradient_;
  std::vector<Derivative> divergence_;
};

}  // namespace whorl::nn
