// The training loop of `whorl rl`: runs episodes, learns from them, and keeps the run's folder.
#pragma once

#include <whorl/apps/rl/settings.h>
#include <whorl/workflows/support/context.h>
#include <whorl/workflows/support/timing.h>

namespace whorl::rl {

/// Starts or continues the run in `settings.out`, until it finishes or is paused. Call `settings.resolve()` first.
/// The time limit counts from when `clock` was started.
void train(const workflows::Context& context, Settings& settings, Device device, const workflows::Stopwatch& clock);

}  // namespace whorl::rl
