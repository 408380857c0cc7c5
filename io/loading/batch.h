#pragma once

#include <whorl/core/tensor.h>

namespace whorl::io {

/// One rank's part of a step's data. The tensors may hold no samples, and are valid until the next batch is taken.
struct Batch {
  Tensor input;
  Tensor target;
  Tensor mask;  ///< Optional: 1 where a target value counts, 0 where it does not.
  /// Optional, for derivatives. Two channels for each space axis: one over the distance from a cell to the next, and
  /// one over that between its neighbours. At an edge that does not wrap, the cell stands in for the missing neighbour.
  Tensor metric;
  Index global_samples = 0;  ///< Over all ranks.
  Index global_values = 0;   ///< The target values that count, over all ranks: what a mean loss divides by.
  Extent whole{};            ///< Where the tensors hold a part of each sample: the samples' size.
  bool stable = false;  ///< Later batches of this shape come at the same addresses, so a graph needs no copy of them.
  /// Optional: a number of at least 1 on the device, which `mse` and `huber` divide by if `global_values` is 0. One
  /// graph then serves masked batches of any count. See `StepOptions::count_on_device`.
  Tensor count;
};

/// Anything that `fit` can train on. Every rank takes the same number of batches.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  virtual Index batches_per_epoch() const = 0;

  /// Batch `index` of `epoch`. Any may be asked for, but taking them in order is fastest.
  virtual Batch batch(Index epoch, Index index) = 0;
};

}  // namespace whorl::io
