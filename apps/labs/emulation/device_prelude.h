// Included in front of a submission that is compiled for the emulator.
#pragma once

#include <whorl/emulator/device.h>

// Shared variables lie far apart, so that the grader can tell an overrun of one from a use of the next.
#undef __shared__
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
#define __shared__ static __attribute__((used, abi_tag("emulated_shared"), aligned(1 << 16)))
