// Internal. How a tensor relates to a batch that several ranks or micro-batches share, as DTensor's placements do.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/core/view.h>

#include <functional>
#include <memory>

namespace whorl {

/// The samples of a global batch that one rank works on in one pass.
struct BatchPart {
  Range samples;
  Index global_samples = 1;
  int domain_parts = 1;  ///< The number of ranks that hold a part of each of these samples.
  Shard rank;
  bool is_micro_batch = false;
  std::function<void(const View&)> sum_over_ranks;  ///< Empty outside a `TrainingStep`.

  /// Returns this part's fraction of the batch. The weights of all ranks and passes add up to 1.
  double weight() const {
    return static_cast<double>(samples.count) / static_cast<double>(global_samples * domain_parts);
  }
};

/// A tensor is one of three things:
///   - *replicated*: the same on all ranks, as weights are. So is every tensor while one pass holds the whole batch.
///   - *sharded*: it holds this rank's samples.
///   - *partial*: it is this rank's share of a sum over all samples, as a loss is.
struct Placement {
  std::shared_ptr<const BatchPart> part;  ///< Null for a replicated tensor.
  bool is_partial = false;

  bool is_sharded() const { return part && !is_partial; }
  /// Returns the placement of a sum over this tensor's samples.
  Placement summed() const { return {.part = part, .is_partial = part != nullptr}; }
};

}  // namespace whorl
