// Passing a whole data set through a model, on all ranks of a group. Errors are thrown on every rank.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/dist/ranks/group.h>
#include <whorl/io/loading/batch.h>
#include <whorl/io/loading/conditioning.h>
#include <whorl/io/select/dataset.h>

#include <functional>
#include <vector>

namespace whorl::nn {

struct InferenceOptions {
  io::Dataset data;
  io::Normalization normalization;
  Device device;
  dist::Group group;
  io::Conditioning conditioning;  ///< Batches hold these conditions.
  Index values_per_sample = 0;    ///< If results are larger than the samples, their size, which limits the batch.
};

/// Returns the samples from `first` on, up to the next one of another size.
Range run_of_equal_extents(const io::Dataset& data, Index first);

/// Returns the number of cells in all samples together.
Index cells_in(const io::Dataset& data);

/// Calls `work` with this rank's part of each batch of whole samples, in order, with no gradients recorded.
/// After each batch, calls `together` with the range of all ranks' samples. Only `together` may use collectives.
void for_each_batch(const InferenceOptions& options, const std::function<void(const io::Batch&)>& work,
                    const std::function<void(Range)>& together = nullptr);

}  // namespace whorl::nn
