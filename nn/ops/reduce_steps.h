// The parts of reductions that other ops use too.
#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

/// Writes `factor` times the sums of x along the axes on which the output has length 1. Autograd does not record this.
void sum_into(const Tensor& x, double factor, const Output& y);

/// Returns the fraction of the global batch's values that x holds, which turns its own mean into a share of theirs.
double fraction_of_batch(const Tensor& x);

/// Returns this rank's share of a value. A value that all ranks have alike is divided among them.
Tensor share_of(const Tensor& x, const std::shared_ptr<const BatchPart>& part);

}  // namespace whorl::nn
