#pragma once

#include <whorl/io/loading/batch.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/select/geometry.h>

#include <whorl/io/loading/task.h>
#include <cstdint>
#include <memory>
#include <optional>

namespace whorl::io {

struct LoaderOptions {
  Index batch = 1;             ///< Samples over all ranks. An epoch's last batch may be short.
  std::optional<Extent> crop;  ///< The size of a box placed at random in each sample, anew in each epoch.
  bool shuffle = true;
  std::uint64_t seed = 0;
  Shard shard;
  Shard part;  ///< Of each sample, along its `split_axis`, where ranks share samples.
  Normalization normalization;
  Task task;  ///< Next-step batches hold windows where others hold samples.
  /// Normalised values of a greater size become 0. One wild value would decide its whole batch's gradient.
  std::optional<float> farthest;
  /// Samples are shifted at random round its periodic axes, and mirrored at random along its symmetric ones.
  Geometry augmentation;
  /// Gives batches a metric. These are the axes along which their fields wrap.
  std::optional<AxisSet> metric;
  /// Adds a count up over the ranks. Masked data needs that on more than one, for `Batch::global_values`.
  std::function<Index(Index)> sum_over_ranks;

  // On a GPU:
  DType input_type = DType::float32;  ///< Of an autoencoder's input. All else is float32 either way.
  /// Data up to this size stays there once read. Default: an eighth of its memory.
  std::optional<std::size_t> resident_bytes;
};

/// This rank's part of each batch, on a device, with the targets of its task. The next batch is read while
/// this one is in use. Order and crops do not depend on the number of ranks. Masked values are 0, and the batch has a
/// mask.
class Loader : public BatchSource {
 public:
  class Epoch;

  /// Takes all the memory that batches will need.
  Loader(Dataset data, Device device, LoaderOptions options);
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader() override;

  /// The largest batch that this rank will get.
  Shape shape() const;

  Index batches_per_epoch() const override;

  /// Ready for work on the device's own stream. A read error comes from the call for the batch that has it.
  Batch batch(Index epoch, Index index) override;

  /// `for (const Batch& batch : loader.epoch(e))`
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
