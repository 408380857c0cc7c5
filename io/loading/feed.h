// How a loader's samples reach its device.
#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/io/loading/loader.h>

#include <atomic>
#include <span>

namespace whorl::io::detail {

/// One example of a batch.
struct Draw {
  Index example;
  Index sample;  ///< Its first.
  Box box;       ///< It starts within the sample, and may run round a periodic edge.
  AxisSet mirrored{};
  Box in_crop;  ///< Where this rank's part lies in the crop, and that crop's size.
};

/// Calls alternate, and never overlap: a batch is read, perhaps on another thread, and then delivered.
class Feed {
 public:
  virtual ~Feed() = default;

  /// Makes no CUDA call, so it cannot disturb the capture of a graph. Leaves the last delivery alone.
  virtual void read(std::span<const Draw> draws, const std::atomic<bool>& abandoned) = 0;

  /// The tensors of the batch that was just read, ready for work on the device's own stream. With a mask, its
  /// `global_values` are only this rank's.
  virtual Batch deliver(std::span<const Draw> draws) = 0;
};

/// Both take all the memory that batches of fields up to `shape` will need.
std::unique_ptr<Feed> make_host_feed(const Examples& examples, const Shape& shape, Device device,
                                     const LoaderOptions& options);
std::unique_ptr<Feed> make_gpu_feed(const Examples& examples, const Shape& shape, Device device,
                                    const LoaderOptions& options);

/// False for hundreds of frames, which one launch cannot place.
bool gpu_can_assemble(const Task& task);

}  // namespace whorl::io::detail
