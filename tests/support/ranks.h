#pragma once

#include <whorl/dist/ranks/world.h>

#include <vector>

namespace whorl::test {

/// For tests that link ranks.cpp, whose `main` starts MPI.
const dist::World& world();

/// The CPU; and where there are GPUs, one for each rank if there are enough, then one that all ranks share.
std::vector<Device> rank_devices();

}  // namespace whorl::test
