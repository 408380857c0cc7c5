#pragma once

#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/table.h>

namespace whorl::kernels::tensor_core {

/// A stage, brought into the form that staging.cuh copies. One that up-samples, or whose channels do not divide by
/// four, takes a pass through scratch memory first.
class Source {
 public:
  explicit Source(const fused::Stage& stage) : stage_(stage) {}

  std::size_t scratch_bytes() const { return prepared_bytes() + padded_bytes(); }
  fused::Stage ready(void* scratch, const Stream& stream) const;

 private:
  std::size_t prepared_bytes() const;
  std::size_t padded_bytes() const;

  fused::Stage stage_;
};

}  // namespace whorl::kernels::tensor_core
