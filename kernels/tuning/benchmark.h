#pragma once

#include <whorl/kernels/table.h>
#include <whorl/kernels/tuning/synthetic_operands.h>

#include <string>
#include <vector>

namespace whorl::kernels {

/// Checks and times the variants of a call, on a synthetic operands of it.
class Benchmark {
 public:
  Benchmark(const Table& table, const Call& call, Table::Row& baseline);

  /// Why the variant cannot be trusted; empty if it agrees with the baseline variant.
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
  SyntheticOperands synthetic_;
  std::vector<Result> results_;
  double tolerance_;
};

}  // namespace whorl::kernels
