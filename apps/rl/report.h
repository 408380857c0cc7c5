#pragma once

#include <whorl/apps/rl/journal.h>
#include <whorl/workflows/report/rl_run.h>
#include <whorl/workflows/runs/run_folder.h>

namespace whorl::app {

using namespace workflows;

/// Writes the report on a run of `whorl rl`.
void write_closure_report(const RunFolder& folder, const Journal& journal, const Metadata& run,
                          const std::filesystem::path& file);

}  // namespace whorl::app
