#pragma once

#include <whorl/core/shard.h>
#include <whorl/io/dataset.h>
#include <whorl/io/normalization.h>

#include <vector>

namespace whorl::io {

/// Each channel's moments over this shard's samples, which may be none. Merge those of all shards for the whole.
std::vector<Moments> measure(const Dataset& data, Shard shard = {});

}  // namespace whorl::io
