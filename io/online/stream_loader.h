// The data loader for online training.
#pragma once

#include <whorl/io/loading/loader.h>
#include <whorl/io/online/sample_table.h>

namespace whorl::io {

/// Makes batches from the samples that `draw` returns, and crops, augments and shards them as a Loader does. A stream
/// has no epochs, so each batch counts as an epoch.
class StreamLoader : public BatchSource {
 public:
  /// Returns `count` samples, which must be the same on all ranks.
  using Draw = std::function<std::vector<Sample>(Index count)>;

  StreamLoader(Draw draw, const SampleShape& shape, const Selection& reading, Device device, LoaderOptions options);

  Index batches_per_epoch() const override { return 1; }
  Batch batch(Index epoch, Index index) override;

 private:
  void fill(Index number);

  Draw draw_;
  Index batch_;
  SampleTable table_;  ///< A double buffer of two batches: one is refilled while the loader is not reading it.
  Loader loader_;
  std::optional<Index> next_;
};

}  // namespace whorl::io
