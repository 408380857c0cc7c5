#pragma once

#include <whorl/apps/rl/journal.h>
#include <whorl/workflows/runs/run_folder.h>

namespace whorl::app {

using namespace workflows;

/// Whether `whorl rl` wrote the checkpoint that has this metadata.
inline bool is_closure_run(const Metadata& run) { return run.contains("held-out") && run.contains("updates"); }

/// The report on such a run.
void write_closure_report(const RunFolder& folder, const Journal& journal, const Metadata& run,
                          const std::filesystem::path& file);

}  // namespace whorl::app
