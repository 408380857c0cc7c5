// The mean squared and Huber losses, and the backward pass from a loss.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/io/loading/batch.h>

namespace whorl {

/// Computes the gradient of a single value with respect to every tracked tensor that it depends on.
void backward(const Tensor& loss);

namespace nn {

/// These return the mean over this rank's values.
Tensor mse(const Tensor& prediction, const Tensor& target);
Tensor huber(const Tensor& prediction, const Tensor& target, float delta = 1);

/// These return this rank's share of the mean over the global batch, so that the ranks' losses and gradients add up to
/// the global ones. Masked values do not count.
Tensor mse(const Tensor& prediction, const io::Batch& batch);
Tensor huber(const Tensor& prediction, const io::Batch& batch, float delta = 1);

}  // namespace nn
}  // namespace whorl
