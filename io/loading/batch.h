// A batch of examples, and the interface of anything that supplies batches.
#pragma once

#include <whorl/core/tensor.h>

#include <map>
#include <string>

namespace whorl::io {

/// One rank's share of a step's data. The tensors may hold no samples, and are valid until the next batch is taken.
struct Batch {
  Tensor input;
  Tensor target;
  Tensor mask;  ///< Optional: 1 where a target value counts, 0 where it does not.
  /// Optional: the inverse grid spacing, for finite differences. Each space axis has two channels, 1 / (x[i+1] - x[i])
  /// and 1 / (x[i+1] - x[i-1]). At an edge that is not periodic, the cell itself replaces its missing neighbour.
  Tensor metric;
  Index global_samples = 0;  ///< The number of samples in the batch, summed over all ranks.
  Index global_values = 0;   ///< The number of unmasked target values on all ranks, which a mean loss divides by.
  Extent whole{};            ///< The size of a whole sample, set only if ranks split each sample between them.
  /// Whether later batches of this shape reuse the same addresses, so that a CUDA graph can read them without a copy.
  bool stable = false;
  /// Optional: a scalar on the device, at least 1, which `mse` and `huber` divide by if `global_values` is 0. It lets
  /// one CUDA graph serve batches with different numbers of masked values. See `StepOptions::count_on_device`.
  Tensor count;
  /// Any further tensors, each with the input's samples along its first axis.
  /// The loader puts a task's conditions here, with those of each step side by side in the channels.
  std::map<std::string, Tensor> named;
  static constexpr const char* parameters = "(parameters)";
  static constexpr const char* inputs = "(inputs)";

  /// Returns one of `named`, or throws an InputError that lists them.
  const Tensor& at(const std::string& name) const;
  /// Internal. Returns the tensors that have a row for each sample, or are undefined.
  std::vector<Tensor*> sample_tensors();
  /// Internal. Marks those as this part of a global batch.
  void place(const std::shared_ptr<const BatchPart>& part);
};

/// What a run's data must keep for `fit` to continue the run. Each text is only compared, and may be empty.
struct DataIdentity {
  std::string fingerprint;  ///< Stands for the values, as a hash or a name of your own does.
  std::string description;  ///< Such as "12 samples of 16 x 16".
  std::string normalization;
  std::string task;
  std::string seed;
};

/// Anything that `fit` can train on. Every rank takes the same number of batches.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  virtual Index batches_per_epoch() const = 0;

  /// Returns batch `index` of `epoch`. Batches may be taken in any order, but consecutive ones are fastest.
  virtual Batch batch(Index epoch, Index index) = 0;

  /// Returns what identifies the data. Without a fingerprint, `fit` recognises the source by its first batch.
  virtual DataIdentity identity() const { return {}; }
};

}  // namespace whorl::io
