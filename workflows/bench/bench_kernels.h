// Listing the kernels of a training step, with their bytes, arithmetic and time.
#pragma once

#include <whorl/workflows/bench/printout.h>
#include <whorl/workflows/bench/workload.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct BenchKernelsOptions {
  Workload workload;
  bool unfused = false;        ///< Runs each op on its own.
  bool every_variant = false;  ///< Also runs the variants that kernels without tuning do not choose.
  bool count_only = false;     ///< Records a GPU's launches without running them.
  Machine machine{.precision = "auto", .only_times = true};
};

/// Returns the table of these options, which refers to them.
Usage usage_of(BenchKernelsOptions& options);

/// Returns a row for each kernel and shape. It runs on one rank only.
Printout bench_kernels(const Context& context, const BenchKernelsOptions& options);

}  // namespace whorl::workflows
