// A loss that also penalises the gradient and the divergence of a flow field's error.
#pragma once

#include <whorl/io/select/geometry.h>
#include <whorl/nn/losses/loss.h>

#include <functional>

namespace whorl::nn {

struct FlowLossOptions {
  /// The loss that is applied to the error, and to each of its derivatives.
  std::function<Tensor(const Tensor&, const io::Batch&)> penalty = [](const Tensor& x, const io::Batch& batch) {
    return mse(x, batch);
  };
  double gradient_weight = 0;
  double divergence_weight = 0;
  io::Geometry geometry;  ///< Its periodic axes must be those of the loader's `metric`.
  io::Normalization normalization;
};

/// The penalty on a prediction's error, plus weighted penalties on the error's spatial gradient and divergence. The
/// grid may be stretched, and lengths are in units of a typical cell of `data`. The batches need `Batch::metric`.
class FlowLoss {
 public:
  FlowLoss(const io::Dataset& data, Device device, FlowLossOptions options);

  Tensor operator()(const Tensor& prediction, const io::Batch& batch) const;

 private:
  /// A finite-difference stencil along one axis, and the matrix that picks its inverse spacings out of the metric.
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
