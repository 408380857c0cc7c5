#pragma once

#include <whorl/io/loading/loader.h>
#include <whorl/io/online/sample_table.h>

namespace whorl::io {

/// Batches of whichever samples `draw` gives, cropped, augmented and shared out as a Loader does it. A stream has no
/// epochs, so each batch counts as one.
class StreamLoader : public BatchSource {
 public:
  /// Gives so many samples, the same on all ranks.
  using Draw = std::function<std::vector<Sample>(Index count)>;

  StreamLoader(Draw draw, const SampleShape& shape, const Selection& reading, Device device, LoaderOptions options);

  Index batches_per_epoch() const override { return 1; }
  Batch batch(Index epoch, Index index) override;

 private:
  void fill(Index number);

  Draw draw_;
  Index batch_;
  SampleTable table_;  ///< Of two batches. One is replaced while the loader has no use for it.
  Loader loader_;
  std::optional<Index> next_;
};

}  // namespace whorl::io
