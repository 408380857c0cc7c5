#pragma once

#include <whorl/core/autograd.h>
#include <whorl/io/loading/batch.h>

namespace whorl {

/// Computes the gradient of a single value with respect to all that it came from.
void backward(const Tensor& loss);

namespace nn {

/// The mean over this rank's values.
Tensor mse(const Tensor& prediction, const Tensor& target);
Tensor huber(const Tensor& prediction, const Tensor& target, float delta = 1);

/// This rank's share of the mean over the global batch: the ranks' losses, and their gradients, add up to it.
Tensor mse(const Tensor& prediction, const io::Batch& batch);
Tensor huber(const Tensor& prediction, const io::Batch& batch, float delta = 1);

}  // namespace nn
}  // namespace whorl
