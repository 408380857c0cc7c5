// What there is to benchmark: the kernel calls of each preset's training step, and of the ops that no preset uses.
#pragma once

#include <whorl/kernels/table.h>

#include <memory>
#include <string>
#include <vector>

namespace whorl::bench {

/// Its operands are gone. A kernels::SyntheticOperands gives it new ones.
struct RecordedCall {
  std::string workload;
  kernels::Table* table;
  kernels::Call call;
  std::shared_ptr<void> args;
};

/// Each distinct call once. `tiny` takes shapes that only show that all runs.
std::vector<RecordedCall> record_calls(Device device, DType dtype, bool tiny);

}  // namespace whorl::bench
