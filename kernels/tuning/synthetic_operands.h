// Random operands on which to check and time a kernel.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/kernels/signature.h>

#include <vector>

namespace whorl::kernels {

/// A copy of a call with its own random operands, so that running the copy leaves the caller's tensors untouched.
class SyntheticOperands {
 public:
  explicit SyntheticOperands(const Call& original);

  const Call& call() const { return call_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  std::vector<Tensor> memory_;
  std::vector<Tensor> outputs_;
  std::shared_ptr<void> args_;
  Call call_;
};

/// Fills a tensor with random values from -1 to 1.
void fill_with_noise(const Tensor& tensor, std::uint64_t seed);

}  // namespace whorl::kernels
