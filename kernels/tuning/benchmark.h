// The tuner's correctness check and timing of one variant.
#pragma once

#include <whorl/kernels/table.h>
#include <whorl/kernels/tuning/synthetic_operands.h>

#include <string>
#include <vector>

namespace whorl::kernels {

/// Checks and times the variants of a call, on synthetic operands.
class Benchmark {
 public:
  Benchmark(const Table& table, const Call& call, Table::Row& baseline);

  /// Returns why the variant cannot be trusted, or an empty string if its results match the baseline's.
  std::string check_against_baseline(Table::Row& row) const;

  /// Returns the best time of a few runs. Stops after one run if that is much slower than `to_beat`.
  double seconds_of(Table::Row& row, double to_beat) const;

 private:
  struct Result {
    Tensor actual;
    Tensor expected;
  };

  void run_on_fresh_outputs(Table::Row& row) const;

  const Table& table_;
  SyntheticOperands synthetic_;
  std::vector<Result> results_;
  double tolerance_;
};

}  // namespace whorl::kernels
