#include <whorl/core/error.h>
#include <whorl/core/memory/pool.h>
#include <whorl/io/loading/gaussian.h>
#include <whorl/io/loading/gpu_store.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/io/support/workers.h>

#include <algorithm>
#include <set>

namespace whorl::io::detail {
namespace {

/// Resident samples are staged whole. This limit keeps small crops of huge samples from pinning gigabytes.
constexpr Index most_staged_values = Index{1} << 28;

/// A box with its margins. Where that is as long as the sample, it is the sample's whole axis.
Box widened(const Box& box, const Extent& margin, const Extent& whole) {
  Box wider = box;
  for (int axis = 0; axis < 3; ++axis) {
    wider.size[axis] = std::min(box.size[axis] + 2 * margin[axis], whole[axis]);
    wider.origin[axis] = wider.size[axis] == whole[axis] ? 0 : box.origin[axis] - margin[axis];
  }
  return wider;
}

}  // namespace

GpuStore::GpuStore(const Examples& examples, const Shape& shape, const Extent& margin, Normalization normalization,
                   Device device, const LoaderOptions& options)
    : examples_(examples),
      margin_(margin),
      normalization_(std::move(normalization)),
      has_gaps_(options.metric.has_value()),
      uploads_(device),
      filling_(device),
      sent_(device) {
  Index box_values = 0;
  for (const Block& block : examples.data().blocks()) {
    const Extent field = widened({.size = shape.space()}, margin, block.extent).size;
    box_values = std::max(box_values, shape.n * examples.frames() * values_of(field, block.extent));
  }
  const Index staged = plan_residence(shape, box_values, options.resident_bytes.value_or(Pool::of(device).limit() / 8));
  memory_ = Tensor::empty({.c = is_resident() ? places_.back() : 2 * box_values}, device);
  for (Slot* slot : {&filling_, &sent_}) {
    slot->pinned = Tensor::pinned({.c = staged}, device);
    slot->used.record(device.stream());  // work on the store's last owner may still be queued
  }
  sent_.first_place = box_values;
}

GpuStore::~GpuStore() {
  try {
    uploads_.synchronize();  // before the pinned memory goes
  } catch (const Error&) {   // NOLINT(bugprone-empty-catch): a failed device reports itself to its next user
  }
}

/// Returns the number of floats that one uploaded frame takes, with its grid spacings and numeric targets.
Index GpuStore::values_of(const Extent& field, const Extent& whole) const {
  return volume(field) * std::ssize(examples_.data().channels()) + (has_gaps_ ? whole[0] + whole[1] + whole[2] : 0) +
         std::ssize(examples_.numbers(0));
}

/// Returns how many values a batch may stage.
Index GpuStore::plan_residence(const Shape& shape, Index box_values, std::size_t allowed_bytes) {
  const Dataset& data = examples_.data();
  std::vector<Index> places{0};
  Index largest = 0;
  for (Index sample = 0; sample < data.size(); ++sample) {
    const Index values = values_of(data.extent(sample), data.extent(sample));
    largest = std::max(largest, values);
    places.push_back(places.back() + values);
    if (places.back() * sizeof(float) > allowed_bytes || values > INT32_MAX) return box_values;
  }
  const Index staged = std::min(shape.n * examples_.frames() * largest, places.back());
  if (shape.n == 0 || staged > std::max(box_values, most_staged_values)) return box_values;
  places_ = std::move(places);
  present_.resize(data.size());
  return staged;
}

void GpuStore::plan(std::span<const BatchItem> items) {
  frames_.clear();
  transfers_.clear();
  if (!is_resident()) valid_.clear();
  std::set<Index> planned;  // windows overlap
  Index staged = 0;
  for (const BatchItem& item : items) {
    const Extent whole = examples_.data().extent(item.sample);
    const Box box = is_resident() ? Box{.size = whole} : widened(item.box, margin_, whole);
    const Index values = values_of(box.size, whole);
    for (Index frame = 0; frame < examples_.frames(); ++frame) {
      const Index sample = examples_.sample(item.example, frame);
      const Index first = is_resident() ? places_[sample] : filling_.first_place + staged;
      frames_.push_back({.first = first,
                         .size = box.size,
                         .origin = each_axis([&](int axis) { return item.box.origin[axis] - box.origin[axis]; }),
                         .gaps = first + volume(box.size) * std::ssize(examples_.data().channels()),
                         .targets = first + values - std::ssize(examples_.numbers(0))});
      if (is_resident() && (present_[sample] || !planned.insert(sample).second)) continue;
      transfers_.push_back({.sample = sample, .box = box, .to = frames_.back(), .staged = staged, .values = values});
      if (examples_.data().selection().mask_invalid) valid_[first] = {};
      staged += values;
    }
  }
}

void GpuStore::stage(const Transfer& transfer) {
  const Dataset& data = examples_.data();
  const TaskSpec& task = examples_.task();
  const Extent whole = data.extent(transfer.sample);
  const auto staged = [&](Index place) { return filling_.pinned.data() + transfer.staged + place - transfer.to.first; };

  float* const values = staged(transfer.to.first);
  const CellIndices indices =
      task.filters_input() ? filter_indices(transfer.box, whole, task.periodic) : wrapped_indices(transfer.box, whole);
  gather_cells(data, transfer.sample, indices, normalization_, values, Order::channels_first);
  if (data.selection().mask_invalid)
    valid_.at(transfer.to.first) = ValidCells(values, std::ssize(data.channels()), transfer.box.size);

  if (has_gaps_) {
    float* gaps = staged(transfer.to.gaps);
    for (const std::vector<double>& positions : positions_of(data, transfer.sample)) {
      for (const double gap : gaps_between(positions)) *gaps++ = static_cast<float>(gap);
    }
  }
  if (task.has_numeric_targets())
    examples_.read_target({.example = transfer.sample}, normalization_, staged(transfer.to.targets));
}

void GpuStore::read(std::span<const BatchItem> items, const std::atomic<bool>& abandoned) {
  plan(items);
  parallel_for(std::ssize(transfers_), [&](Index i) {
    if (!abandoned) stage(transfers_[i]);
  });
}

Index GpuStore::count_valid(Index item, Index frame, const Extent& box) const {
  const Frame& stored = this->frame(item, frame);
  return valid_.at(stored.first).count({.origin = stored.origin, .size = box});
}

void GpuStore::upload() {
  const auto send = [&](Index place, Index staged, Index values) {
    copy(memory_.alias({.c = values}, place), filling_.pinned.alias({.c = values}, staged), uploads_);
  };
  uploads_.wait(filling_.used);
  if (is_resident()) {
    for (const Transfer& transfer : transfers_) {
      send(transfer.to.first, transfer.staged, transfer.values);
      present_[transfer.sample] = true;
    }
  } else {
    send(filling_.first_place, 0, transfers_.back().staged + transfers_.back().values);
  }
  filling_.uploaded.record(uploads_);
  memory_.device().stream().wait(filling_.uploaded);
}

void GpuStore::use(const std::function<void()>& enqueue) {
  if (!transfers_.empty()) upload();
  enqueue();
  if (transfers_.empty()) return;
  // A place that is written once needs no more than the first wait.
  if (!is_resident()) filling_.used.record(memory_.device().stream());
  std::swap(filling_, sent_);
  filling_.uploaded.synchronize();  // waits only for the previous batch, so the GPU still has work queued
}

}  // namespace whorl::io::detail
