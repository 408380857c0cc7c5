// Keeping the ranks' copies of a model equal.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/modules/module.h>

namespace whorl::nn {

/// Returns the checksum of the weights. If the ranks' weights differ in any bit, all ranks throw an error that names a
/// rank in the minority.
std::string require_equal_replicas(const Parameters& parameters, const dist::Group& group);

/// Gives all ranks the root's running statistics, since checkpoints hold the root's.
void broadcast_statistics(const Module& model, const dist::Group& group);

}  // namespace whorl::nn
