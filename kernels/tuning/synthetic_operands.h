#pragma once

#include <whorl/core/tensor.h>
#include <whorl/kernels/signature.h>

#include <vector>

namespace whorl::kernels {

/// A call with operands of its own, filled with noise, so that running it leaves the caller's tensors alone.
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

/// From -1 to 1.
void fill_with_noise(const Tensor& tensor, std::uint64_t seed);

}  // namespace whorl::kernels
