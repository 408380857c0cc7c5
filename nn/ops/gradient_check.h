// Checking an op's gradients against finite differences, as torch.autograd.gradcheck does.
#pragma once

#include <whorl/core/tensor.h>

#include <functional>
#include <vector>

namespace whorl::nn {

using OpOfTensors = std::function<Tensor(const std::vector<Tensor>&)>;

/// Throws an Error that says what is wrong with a differentiable op at these inputs, unless
///   - on float64 copies, which run the reference kernels, each input's gradient agrees with finite differences;
///   - on the inputs' own device and type, the result and the gradients agree with the float64 ones;
///   - on both, the backward kernels overwrite a gradient the first time, and add to it the second.
/// The `tolerance` is a fraction of a tensor's largest value. bfloat16 needs about 2e-2.
void check_gradients(const OpOfTensors& op, const std::vector<Tensor>& inputs, double tolerance = 1e-4);

}  // namespace whorl::nn
