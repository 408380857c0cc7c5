// The steps of a norm that lie between its passes over the field, shared with the fused ops.
#pragma once

#include <whorl/kernels/norm/op.h>
#include <whorl/nn/ops/norm.h>

namespace whorl::nn {

inline kernels::norm::Layout batch_layout(Index channels) {
  return {.sets = 1, .channels = channels, .groups = channels};
}

void check_batch_norm(const Tensor& x, const NormStep& norm);

Tensor empty_sums(const kernels::norm::Layout& layout, Device device);

Tensor moments_of(const Tensor& x, const kernels::norm::Layout& layout);

/// A norm of a field that ranks share measures at least all its parts.
NormStep over_parts(NormStep norm, const Tensor& x);

/// `sums` are the moments of x, if they are known.
Tensor statistics_of(const Tensor& x, Tensor sums, const kernels::norm::Layout& layout,
                     const BatchNormOptions& options);

/// From this rank's gradient moments: like every parameter's gradient, they are added over the ranks later.
void pass_to_parameters(const Tensor& sums, const kernels::norm::Layout& layout, const NormStep& norm);

/// Adds the sums over the ranks.
Tensor gradient_means(const Tensor& sums, const kernels::norm::Layout& layout, const NormStep& norm);

}  // namespace whorl::nn
