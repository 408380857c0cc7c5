#include <whorl/core/dry_run.h>

namespace whorl {
namespace {
thread_local int dry_runs = 0;
}

DryRun::DryRun() { ++dry_runs; }
DryRun::~DryRun() { --dry_runs; }
bool DryRun::active() { return dry_runs > 0; }

DryRun::Pause::Pause() : paused_(dry_runs) { dry_runs = 0; }
DryRun::Pause::~Pause() { dry_runs = paused_; }

}  // namespace whorl
