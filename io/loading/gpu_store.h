// Brings the samples of a batch to a GPU. They are read channel by channel, as files hold them, into one of two pinned
// buffers, and uploaded on a stream of their own.
//
// If the data set fits, every sample stays resident on the GPU, and none is read twice. Otherwise the store is a double
// buffer with room for the boxes of two batches.
#pragma once

#include <whorl/io/loading/collator.h>
#include <whorl/io/select/valid_cells.h>

#include <map>

namespace whorl::io::detail {

class GpuStore {
 public:
  /// The offsets of one uploaded frame in `memory`: its values, then its grid spacings, then its numeric targets.
  struct Frame {
    Index first;    ///< The offset of the values.
    Extent size;    ///< The size of the uploaded box.
    Extent origin;  ///< Where the item's box starts within the uploaded box.
    Index gaps;     ///< The offset of the whole sample's grid spacings, axis after axis, if batches have a metric.
    Index targets;
  };

  /// Allocates the memory for batches of frames up to `shape`, with `margin` more cells on each side. The host applies
  /// `normalization` as it reads.
  GpuStore(const Examples& examples, const Shape& shape, const Extent& margin, Normalization normalization,
           Device device, const LoaderOptions& options);
  ~GpuStore();
  GpuStore(const GpuStore&) = delete;
  GpuStore& operator=(const GpuStore&) = delete;

  /// Reads the batch's samples that are not yet on the GPU. Makes no CUDA call.
  void read(std::span<const BatchItem> items, const std::atomic<bool>& abandoned);

  // These refer to the batch that was read last:

  /// Uploads the batch, and calls `enqueue`, whose work on the device's own stream may then use `memory`.
  void use(const std::function<void()>& enqueue);
  const Frame& frame(Index item, Index frame) const { return frames_[item * examples_.frames() + frame]; }
  /// Returns the number of unmasked values in a frame's box.
  Index count_valid(Index item, Index frame, const Extent& box) const;

  const Tensor& memory() const { return memory_; }

 private:
  /// One box of a sample to read, and its destinations in the pinned buffer and on the GPU.
  struct Transfer {
    Index sample;
    Box box;  ///< May extend past the sample's edges.
    Frame to;
    Index staged;  ///< The offset in the pinned buffer.
    Index values;
  };

  struct Slot {
    explicit Slot(Device device) : uploaded(device), used(device) {}

    Tensor pinned;
    Index first_place = 0;  ///< The offset of this slot's half of `memory_`.
    Event uploaded;         ///< After this event, `pinned` may be overwritten.
    Event used;             ///< After this event, this slot's half of `memory_` may be overwritten.
  };

  bool is_resident() const { return !places_.empty(); }
  Index values_of(const Extent& field, const Extent& whole) const;
  Index plan_residence(const Shape& shape, Index box_values, std::size_t allowed_bytes);
  void plan(std::span<const BatchItem> items);
  void stage(const Transfer& transfer);
  void upload();

  const Examples& examples_;
  Extent margin_;
  Normalization normalization_;
  bool has_gaps_;
  Tensor memory_;
  std::vector<Index> places_;  // the offset of each sample and of the end, if the data is resident
  std::vector<bool> present_;
  Stream uploads_;
  Slot filling_;
  Slot sent_;

  std::vector<Frame> frames_;
  std::vector<Transfer> transfers_;
  std::map<Index, ValidCells> valid_;  // for masked data, keyed by `Frame::first`
};

}  // namespace whorl::io::detail
