// The kernel calls to benchmark: those of each preset's training step, and of the ops that no preset uses.
#pragma once

#include <whorl/kernels/table.h>

#include <memory>
#include <string>
#include <vector>

namespace whorl::bench {

/// A call whose operands have been freed. kernels::SyntheticOperands supplies new operands.
struct RecordedCall {
  std::string workload;
  kernels::Table* table;
  kernels::Call call;
  std::shared_ptr<void> args;
};

/// Returns each distinct call once. `tiny` uses small shapes, which only show that everything runs.
std::vector<RecordedCall> record_calls(Device device, DType dtype, bool tiny);

}  // namespace whorl::bench
