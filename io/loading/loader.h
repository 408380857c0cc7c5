// The data loader, which turns a data set into shuffled, normalised batches on a device.
#pragma once

#include <whorl/io/loading/batch.h>
#include <whorl/io/loading/task_spec.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/select/geometry.h>

#include <cstdint>
#include <memory>
#include <optional>

namespace whorl::io {

struct LoaderOptions {
  Index batch = 1;             ///< The batch size, summed over all ranks. An epoch's last batch may be smaller.
  std::optional<Extent> crop;  ///< The size of a box placed at random in each sample, anew in each epoch.
  bool shuffle = true;
  std::uint64_t seed = 0;
  Shard shard;  ///< This rank's share of the examples in each batch.
  Shard part;   ///< This rank's share of each sample along its `split_axis`, if ranks split the domain.
  Normalization normalization;
  TaskSpec task;  ///< How inputs and targets are made from the samples.
  /// Normalised values of greater magnitude are taken for errors in the data, and are replaced by 0.
  std::optional<float> farthest;
  /// Samples are shifted at random along this geometry's periodic axes, and mirrored along its symmetric axes.
  Geometry augmentation;
  /// If set, batches carry `Batch::metric`, and the fields are taken to be periodic along these axes.
  std::optional<AxisSet> metric;
  /// Sums a count over all ranks. Masked data on several ranks needs this to compute `Batch::global_values`.
  std::function<Index(Index)> sum_over_ranks;

  // On a GPU:
  DType input_type = DType::float32;  ///< The type of an autoencoder's input. Other tensors are always float32.
  /// A data set of up to this size stays on the GPU once it is read. The default is an eighth of the GPU's memory.
  std::optional<std::size_t> resident_bytes;

  /// The number of examples in an epoch, which by default has each example once. A longer epoch repeats them with new
  /// crops. A shorter one that is not shuffled takes them from all over the data.
  std::optional<Index> epoch_size;
  /// Data sets with numbers for each sample or trajectory, such as "Re". Each is in `Batch::named`, as stored, with
  /// the shape (samples, 1, 1, 1, numbers).
  std::vector<std::string> numbers;
};

/// Delivers this rank's share of each batch on a device, and prefetches the next batch in the background. The order and
/// the crops do not depend on the number of ranks. Masked values are 0, and are marked in `Batch::mask`.
class Loader : public BatchSource {
 public:
  class Epoch;

  /// Allocates all the memory that batches will need.
  Loader(Dataset data, Device device, LoaderOptions options);
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader() override;

  /// Returns the shape of the largest input that this rank will get.
  Shape shape() const;

  Index batches_per_epoch() const override;

  /// Returns a batch that is ready for work on the device's own stream. An error in prefetching a batch is thrown by
  /// the call that asks for that batch.
  Batch batch(Index epoch, Index index) override;

  /// Reads the data to compute its fingerprint.
  DataIdentity identity() const override;

  /// Returns an epoch's batches as a range: `for (const Batch& batch : loader.epoch(e))`.
  Epoch epoch(Index number);

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

class Loader::Epoch {
 public:
  struct Iterator {
    Loader* loader;
    Index epoch;
    Index index;

    Batch operator*() const { return loader->batch(epoch, index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  Epoch(Loader& loader, Index number) : loader_(&loader), number_(number) {}

  Iterator begin() const { return {.loader = loader_, .epoch = number_, .index = 0}; }
  Iterator end() const { return {.loader = loader_, .epoch = number_, .index = loader_->batches_per_epoch()}; }

 private:
  Loader* loader_;
  Index number_;
};

inline Loader::Epoch Loader::epoch(Index number) { return {*this, number}; }

}  // namespace whorl::io
