// Timing a training step on random data.
#pragma once

#include <whorl/workflows/bench/printout.h>
#include <whorl/workflows/bench/workload.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/step_options.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct BenchStepOptions {
  Workload workload;
  Index steps = 7;  ///< How many timings the median is taken of.
  Machine machine{.precision = "auto", .only_times = true};
  StepSettings step;
};

/// Returns the table of these options, which refers to them.
Usage usage_of(BenchStepOptions& options);

/// Returns the median time of a step, and the peak memory of the rank that uses most.
Printout bench_step(const Context& context, const BenchStepOptions& options);

}  // namespace whorl::workflows
