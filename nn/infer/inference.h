// Passing a whole data set through a model, on all ranks of a group. Errors are thrown on every rank.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/dist/ranks/group.h>
#include <whorl/io/loading/batch.h>
#include <whorl/io/select/dataset.h>

#include <functional>
#include <vector>

namespace whorl::nn {

struct Pass {
  io::Dataset data;
  io::Normalization normalization;
  Device device;
  dist::Group group;
  Index values_per_sample = 0;  ///< Sizes the batches, where results are larger than the samples.
};

/// Gives `work` this rank's part of each batch of whole samples, in order, with no gradients recorded.
/// Then calls `together`, in which the ranks may talk, with the range of the whole batch.
void for_each_batch(const Pass& pass, const std::function<void(const io::Batch&)>& work,
                    const std::function<void(Range)>& together = nullptr);

}  // namespace whorl::nn
