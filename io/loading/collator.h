// Collates a loader's examples into the tensors of a batch, on the host or on a GPU.
#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/io/loading/loader.h>

#include <atomic>
#include <span>

namespace whorl::io::detail {

/// One example of a batch, with its random crop and mirroring.
struct BatchItem {
  Index example;
  Index sample;  ///< The sample that holds the example's first frame.
  Box box;       ///< The cells that this rank reads. The box starts within the sample, and may wrap round an edge.
  AxisSet mirrored{};
  Box in_crop;  ///< The origin of this rank's part within the crop, and the size of the whole crop.
};

/// Builds batches in two calls that alternate and never overlap: `read`, perhaps on another thread, and then `deliver`.
class Collator {
 public:
  virtual ~Collator() = default;

  /// Reads a batch into host memory, leaving the last delivered batch intact. It stops early once `abandoned` is set.
  /// It makes no CUDA call, so it cannot disturb the capture of a graph.
  virtual void read(std::span<const BatchItem> items, const std::atomic<bool>& abandoned) = 0;

  /// Returns the batch that was just read, ready for work on the device's own stream. With a mask,
  /// `Batch::global_values` counts only this rank's values.
  virtual Batch deliver(std::span<const BatchItem> items) = 0;
};

/// Both allocate all the memory that batches of fields up to `shape` will need.
std::unique_ptr<Collator> make_host_collator(const Examples& examples, const Shape& shape, Device device,
                                             const LoaderOptions& options);
std::unique_ptr<Collator> make_gpu_collator(const Examples& examples, const Shape& shape, Device device,
                                            const LoaderOptions& options);

/// Whether an example has few enough frames for one kernel launch to assemble it. The limit is in the hundreds.
bool gpu_can_assemble(const TaskSpec& task);

/// Returns the collator that suits the device.
inline std::unique_ptr<Collator> make_collator(const Examples& examples, const Shape& shape, Device device,
                                               const LoaderOptions& options) {
  return device.is_cuda() && gpu_can_assemble(examples.task()) ? make_gpu_collator(examples, shape, device, options)
                                                               : make_host_collator(examples, shape, device, options);
}

}  // namespace whorl::io::detail
