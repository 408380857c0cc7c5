// Keeping the tuner's choices: alike on all ranks, pinned in a run's checkpoints, and cached between runs.
#pragma once

#include <whorl/core/device.h>
#include <whorl/dist/ranks/group.h>

#include <string>

namespace whorl::nn {

/// Returns the variants that this process has used, as text.
std::string kernel_choices();

/// Forces the choices in this text from now on, whatever is cached or would be timed.
void pin_kernel_choices(const std::string& text);

/// Dry-runs `work` on all ranks, which tunes its kernels. Where ranks choose differently, all take the lowest rank's
/// choice, so that the choices in the root's checkpoints hold for every rank.
void tune_together(const dist::Group& group, Device device, const std::function<void()>& work);

}  // namespace whorl::nn
