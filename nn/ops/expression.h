// Runs elementwise ops: at once, or inside `fuse` by first collecting them into one expression.
#pragma once

#include <whorl/kernels/elementwise/op.h>
#include <whorl/nn/ops/elementwise.h>

namespace whorl::nn {

/// `name` is that of the op, for errors.
Tensor apply_primitive(std::string_view name, kernels::elementwise::Op op, std::vector<Operand> operands);

/// Whether the calling thread is inside `fuse`.
bool is_fusing();

/// Writes `factor` times x to an output to whose shape x is broadcast. Autograd does not record this.
void broadcast_into(const Tensor& x, float factor, const Output& y);

}  // namespace whorl::nn
