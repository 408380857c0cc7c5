#pragma once

#include <whorl/core/tensor.h>
#include <whorl/kernels/table.h>

#include <string>
#include <vector>

namespace whorl::kernels {

/// A call with operands of its own, filled with noise, so that trying variants leaves the caller's tensors alone.
class Trial {
 public:
  Trial(const Table& table, const Call& call, Table::Row& yardstick);

  /// Why the variant cannot be trusted; empty if it agrees with the yardstick.
  std::string fault_of(Table::Row& row) const;

  /// The best of a few runs, or one if that is far behind `to_beat`.
  double seconds_of(Table::Row& row, double to_beat) const;

 private:
  struct Result {
    Tensor actual;
    Tensor expected;
  };

  void run_afresh(Table::Row& row) const;

  const Table& table_;
  std::vector<Tensor> memory_;
  std::vector<Result> results_;
  std::shared_ptr<void> args_;
  Call call_;
  double tolerance_;
};

}  // namespace whorl::kernels
