// The HTML report of a `whorl rl` run.
#pragma once

#include <whorl/apps/rl/metrics_log.h>
#include <whorl/workflows/report/rl_run.h>
#include <whorl/workflows/runs/run_folder.h>

namespace whorl::rl {

/// Writes the report to `file`. `run` is the metadata of the run's checkpoint.
void write_closure_report(const workflows::RunFolder& folder, const MetricsLog& metrics, const workflows::Metadata& run,
                          const std::filesystem::path& file);

}  // namespace whorl::rl
