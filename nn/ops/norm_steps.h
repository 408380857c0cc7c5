// The parts of a norm's forward and backward passes that the plain and the fused ops share.
#pragma once

#include <whorl/dist/collectives/communicator.h>
#include <whorl/kernels/norm/op.h>
#include <whorl/nn/ops/norm.h>

namespace whorl::nn {

inline kernels::norm::Layout batch_layout(Index channels) {
  return {.sets = 1, .channels = channels, .groups = channels};
}

/// Refuses weights or running statistics that do not suit x.
void check_batch_norm(const Tensor& x, const NormStep& norm);

Tensor empty_sums(const kernels::norm::Layout& layout, Device device);

/// Returns this rank's sums of x, from which the mean and the variance follow.
Tensor moments_of(const Tensor& x, const kernels::norm::Layout& layout);

/// Returns the norm with a communicator if x is split between ranks, so that the statistics cover all parts of x.
NormStep over_parts(NormStep norm, const Tensor& x);

/// Returns the statistics to normalise x with, and updates the running ones. `sums` may hold `moments_of(x)` already.
Tensor statistics_of(const Tensor& x, Tensor sums, const kernels::norm::Layout& layout,
                     const BatchNormOptions& options);

/// Writes the gradients of the norm's weight and bias from this rank's sums. Like every parameter's gradient, they are
/// summed over the ranks later.
void pass_to_parameters(const Tensor& sums, const kernels::norm::Layout& layout, const NormStep& norm);

/// Returns the means that the gradient of x needs. Sums `sums` over the ranks in place.
Tensor gradient_means(const Tensor& sums, const kernels::norm::Layout& layout, const NormStep& norm);

}  // namespace whorl::nn
