// Every rank has a copy of the model, and the copies must not drift apart.
#pragma once

#include <whorl/nn/modules/module.h>

namespace whorl::nn {

/// The checksum of the weights. If ranks differ in a single bit, all throw an error that names one of the minority.
std::string require_equal_replicas(const Parameters& parameters, const dist::Group& group);

/// Gives all ranks the root's running statistics, which are those that are saved.
void broadcast_statistics(const Module& model, const dist::Group& group);

}  // namespace whorl::nn
