#pragma once

#include <whorl/core/device.h>

#include <vector>

namespace whorl::test {

/// The CPU, and the first GPU where there is one, real or emulated.
std::vector<Device> devices();

/// That GPU alone, or none.
std::vector<Device> gpus();

}  // namespace whorl::test
