// Measuring strong and weak scaling, and projecting it to more ranks.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/bench/printout.h>
#include <whorl/workflows/bench/workload.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/options/step_options.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct ScaleOptions {
  Workload workload{.model = "ai4hpc", .shape = {4, 3, 248, 192}};
  io::Selection data;        ///< Without any paths, the fields are already on the device.
  std::vector<Index> ranks;  ///< The counts to measure. Default: doubling up to all of the job's ranks.
  Index rounds = 5;
  std::string out = "scaling";      ///< A folder, which gets a file for each count, a table and a plot.
  bool gather = false;              ///< Measures nothing, and reports on the files that other jobs left in `out`.
  std::optional<double> latency;    ///< For the projection, in microseconds. Default: fitted.
  std::optional<double> bandwidth;  ///< For the projection, in GB/s. Default: fitted.
  bool overwrite = false;           ///< Measures counts again that `out` already has.
  Machine machine{.precision = "auto", .only_times = true};
  StepSettings step;
};

/// Returns the table of these options, which refers to them.
Usage usage_of(ScaleOptions& options);

/// Measures each count on that many of the job's ranks, and returns the table of all counts in the folder.
Printout scale(const Context& context, const ScaleOptions& options);

}  // namespace whorl::workflows
