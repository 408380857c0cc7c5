// Brings the samples of a batch to a GPU. They are read channel by channel, as files hold them, into one of two pinned
// buffers, and uploaded on a stream of their own.
//
// If the data set fits, the store has a place for each whole sample, and none is read twice. Otherwise it has room
// for the boxes of two batches.
#pragma once

#include <whorl/io/loading/feed.h>
#include <whorl/io/select/valid_cells.h>

#include <map>

namespace whorl::io::detail {

class GpuStore {
 public:
  /// Where one frame of an example lies, once it is uploaded.
  struct Frame {
    Index first;    ///< Its values in `memory`, then the gaps between its cells, then a regression's targets.
    Extent size;    ///< Of the stored field,
    Extent origin;  ///< and where the draw's box starts in that.
    Index gaps;     ///< Where those start, if the loader gives a metric. They are the whole sample's, axis after axis.
    Index targets;
  };

  /// Takes all the memory for batches of frames up to `shape`, with `margin` more cells on each side. The host applies
  /// `normalization` as it reads.
  GpuStore(const Examples& examples, const Shape& shape, const Extent& margin, Normalization normalization,
           Device device, const LoaderOptions& options);
  ~GpuStore();
  GpuStore(const GpuStore&) = delete;
  GpuStore& operator=(const GpuStore&) = delete;

  /// Reads what the GPU lacks of a batch. Makes no CUDA call.
  void read(std::span<const Draw> draws, const std::atomic<bool>& abandoned);

  // Of the batch that was read last:

  /// Uploads it, and calls `enqueue`, whose work on the device's own stream may then use `memory`.
  void use(const std::function<void()>& enqueue);
  const Frame& frame(Index draw, Index frame) const { return frames_[draw * examples_.frames() + frame]; }
  /// How many of the values in a frame's box are not masked.
  Index count_valid(Index draw, Index frame, const Extent& box) const;

  const Tensor& memory() const { return memory_; }

 private:
  /// A field that is read, and how it gets to its place.
  struct Transfer {
    Index sample;
    Box box;  ///< Of the sample. It may reach beyond the edges.
    Frame to;
    Index staged;  ///< Its place in the pinned buffer.
    Index values;
  };

  struct Slot {
    explicit Slot(Device device) : uploaded(device), used(device) {}

    Tensor pinned;
    Index first_place = 0;  ///< Of its half of the store.
    Event uploaded;         ///< From here on, `pinned` may be overwritten.
    Event used;             ///< From here on, its half of the store may.
  };

  bool is_resident() const { return !places_.empty(); }
  Index values_of(const Extent& field, const Extent& whole) const;
  Index plan_residence(const Shape& shape, Index box_values, std::size_t allowed_bytes);
  void plan(std::span<const Draw> draws);
  void stage(const Transfer& transfer);
  void upload();

  const Examples& examples_;
  Extent margin_;
  Normalization normalization_;
  bool has_gaps_;
  Tensor memory_;
  std::vector<Index> places_;  // of each sample and of the end, if the data is resident
  std::vector<bool> present_;
  Stream uploads_;
  Slot filling_;
  Slot sent_;

  std::vector<Frame> frames_;
  std::vector<Transfer> transfers_;
  std::map<Index, ValidCells> valid_;  // of masked fields, by their first value's place
};

}  // namespace whorl::io::detail
