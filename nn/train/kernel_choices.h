// Keeping the tuner's choices: alike on all ranks, pinned in a run's checkpoints, and cached between runs.
#pragma once

#include <whorl/core/device.h>
#include <whorl/dist/ranks/group.h>

#include <string>

namespace whorl::nn {

/// Those that this process has used, as text.
std::string kernel_choices();

/// They hold from now on, whatever is cached or would be timed.
void pin_kernel_choices(const std::string& text);

/// Runs `dry-run` on all ranks. Where ranks chose differently for a call, the lowest one's choice holds, so that the
/// root's checkpoints speak for all.
void tune_together(const dist::Group& group, Device device, const std::function<void()>& dry_run);

}  // namespace whorl::nn
