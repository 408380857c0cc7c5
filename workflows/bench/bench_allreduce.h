// Measuring the bandwidth of each all-reduce algorithm.
#pragma once

#include <whorl/workflows/bench/printout.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct BenchAllreduceOptions {
  std::vector<Index> bytes{1 << 10, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, 1 << 26};
  Index rounds = 7;  ///< The algorithms take turns, so that a passing disturbance does not favour one of them.
  Machine machine;
};

/// Returns the table of these options, which refers to them.
Usage usage_of(BenchAllreduceOptions& options);

/// Returns the median time and the bus bandwidth for each size and algorithm. It needs at least two ranks.
Printout bench_allreduce(const Context& context, const BenchAllreduceOptions& options);

}  // namespace whorl::workflows
