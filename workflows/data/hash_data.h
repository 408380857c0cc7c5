// Hashing data on all ranks together.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/io/select/dataset.h>

namespace whorl::workflows {

/// Does the reading that `Dataset::fingerprint` needs, sharing it between the ranks. Afterwards that call is quick on
/// every rank, for this data and all its subsets.
void hash_together(const io::Dataset& data, const dist::Group& group);

}  // namespace whorl::workflows
