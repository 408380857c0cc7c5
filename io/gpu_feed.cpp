// Samples are read channel by channel, as files hold them, into one of two pinned buffers, and uploaded into a store
// on a stream of their own. A kernel then crops, mirrors, normalises, interleaves and rounds them into the batch.
//
// If the data set fits, the store has a place for each whole sample, and none is read twice. Otherwise it has room
// for the boxes of two batches.
#include <whorl/core/error.h>
#include <whorl/core/pool.h>
#include <whorl/io/feed.h>
#include <whorl/io/picks.h>
#include <whorl/io/workers.h>
#include <whorl/kernels/batch/op.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

using kernels::batch::Assemble;

/// Keeping samples means staging them whole, which small crops of huge ones must not turn into gigabytes.
constexpr Index most_staged_values = Index{1} << 28;

std::uint32_t bits_of(const AxisSet& axes) { return (axes[0] ? 1U : 0U) | (axes[1] ? 2U : 0U) | (axes[2] ? 4U : 0U); }

/// A channel whose mean dwarfs its variation is normalised on the host, in double precision. The rest, on the GPU.
struct SharedNormalization {
  SharedNormalization(const Normalization& whole, const Geometry& geometry, Index channels, Device device)
      : on_host(whole) {
    std::vector<float> values(4 * channels, 0);
    std::fill_n(values.begin() + channels, channels, 1);
    for (Index c = 0; c < std::min(channels, std::ssize(geometry.odd)); ++c) {
      values[2 * channels + c] = static_cast<float>(whole.negated(c));
      values[3 * channels + c] = static_cast<float>(bits_of(geometry.odd[c]));
    }
    for (Index c = 0; c < channels && std::ssize(whole.scale) == channels && whole.profile.empty(); ++c) {
      const bool suits_float = whole.scale[c] > 1e-20 && whole.scale[c] < 1e20;
      if (!suits_float || std::abs(whole.offset[c]) > 16 * whole.scale[c]) continue;
      values[c] = static_cast<float>(std::exchange(on_host.offset[c], 0));
      values[channels + c] = static_cast<float>(std::exchange(on_host.scale[c], 1));
    }
    on_gpu = Tensor::from_values({.w = 4, .c = channels}, values, device);
  }

  Normalization on_host;
  Tensor on_gpu;
};

class GpuFeed final : public Feed {
 public:
  GpuFeed(Dataset data, const Shape& shape, Device device, const LoaderOptions& options)
      : data_(std::move(data)),
        normalization_(options.normalization, options.augmentation, shape.c, device),
        farthest_(options.farthest.value_or(INFINITY)),
        target_(Tensor::empty(shape, device)),
        input_(options.input_type == DType::float32 ? target_ : Tensor::empty(shape, device, options.input_type)),
        uploads_(device),
        filling_(device),
        sent_(device) {
    const Index staged = plan_residence(options.resident_bytes.value_or(Pool::of(device).limit() / 8));
    store_ = Tensor::empty({.c = is_resident() ? places_.back() : 2 * shape.size()}, device);
    for (Slot* slot : {&filling_, &sent_}) {
      slot->pinned = Tensor::pinned({.c = staged}, device);
      slot->assembled.record(device.stream());  // work on the store's last owner may still be queued
    }
    sent_.first_place = shape.size();
  }

  ~GpuFeed() override {
    try {
      uploads_.synchronize();  // before the pinned memory goes
    } catch (const Error&) {   // NOLINT(bugprone-empty-catch): a failed device reports itself to its next user
    }
  }

  GpuFeed(const GpuFeed&) = delete;
  GpuFeed& operator=(const GpuFeed&) = delete;

  void read(std::span<const Draw> draws, const std::atomic<bool>& abandoned) override {
    std::vector<float*> places{filling_.pinned.data()};
    for (const Draw& draw : draws) places.push_back(places.back() + (is_stored(draw) ? 0 : stored_values(draw)));
    share_out(std::ssize(draws), [&](Index i) {
      if (abandoned || is_stored(draws[i])) return;
      const Index sample = draws[i].sample;
      read_picks(data_, sample, wrapped_picks(stored_box(draws[i]), data_.extent(sample)), normalization_.on_host,
                 places[i], Order::channels_first);
    });
  }

  Batch deliver(std::span<const Draw> draws) override {
    const bool uploads = !std::ranges::all_of(draws, [&](const Draw& draw) { return is_stored(draw); });
    if (uploads) upload(draws);
    assemble(draws);
    if (uploads) {
      // A place that is used once needs no more than the first wait.
      if (!is_resident()) filling_.assembled.record(target_.device().stream());
      std::swap(filling_, sent_);
      filling_.uploaded.synchronize();  // of the batch before, so the GPU still has work queued
    }
    const Shape shape = target_.shape().with_samples(std::ssize(draws));
    return {.input = input_.alias(shape), .target = target_.alias(shape), .stable = true};
  }

 private:
  struct Slot {
    explicit Slot(Device device) : uploaded(device), assembled(device) {}

    Tensor pinned;
    Index first_place = 0;  ///< Of its half of the store.
    Event uploaded;         ///< From here on, `pinned` may be overwritten.
    Event assembled;        ///< From here on, its half of the store may.
  };

  /// Returns how many values a batch may stage.
  Index plan_residence(std::size_t allowed_bytes) {
    const Shape& batch = target_.shape();
    std::vector<Index> places{0};
    Index largest = 0;
    for (Index sample = 0; sample < data_.size(); ++sample) {
      const Index values = volume(data_.extent(sample)) * batch.c;
      largest = std::max(largest, values);
      places.push_back(places.back() + values);
      if (places.back() * sizeof(float) > allowed_bytes || values > INT32_MAX) return batch.size();
    }
    if (batch.n == 0 || batch.n * largest > std::max(batch.size(), most_staged_values)) return batch.size();
    places_ = std::move(places);
    present_.resize(data_.size());
    return batch.n * largest;
  }

  bool is_resident() const { return !places_.empty(); }
  bool is_stored(const Draw& draw) const { return is_resident() && present_[draw.sample]; }
  Box stored_box(const Draw& draw) const { return is_resident() ? Box{.size = data_.extent(draw.sample)} : draw.box; }
  Index stored_values(const Draw& draw) const { return volume(stored_box(draw).size) * target_.shape().c; }

  Index place_of(std::span<const Draw> draws, Index i) const {
    return is_resident() ? places_[draws[i].sample] : filling_.first_place + i * stored_values(draws[i]);
  }

  void upload(std::span<const Draw> draws) {
    Index staged = 0;
    const auto send = [&](Index place, Index values) {
      copy(store_.alias({.c = values}, place), filling_.pinned.alias({.c = values}, staged), uploads_);
      staged += values;
    };
    uploads_.wait(filling_.assembled);
    if (!is_resident()) send(filling_.first_place, std::ssize(draws) * stored_values(draws[0]));
    for (Index i = 0; i < std::ssize(draws) && is_resident(); ++i) {
      if (!is_stored(draws[i])) send(place_of(draws, i), stored_values(draws[i]));
      present_[draws[i].sample] = true;
    }
    filling_.uploaded.record(uploads_);
    target_.device().stream().wait(filling_.uploaded);
  }

  void assemble(std::span<const Draw> draws) const {
    for (Index first = 0; first < std::ssize(draws); first += Assemble::most_samples) {
      const Shape shape = target_.shape().with_samples(std::min(Assemble::most_samples, std::ssize(draws) - first));
      const Index offset = shape.offset(first, 0, 0, 0);
      Assemble args{.farthest = farthest_,
                    .store = store_,
                    .normalization = normalization_.on_gpu,
                    .target = target_.alias(shape, offset),
                    .input = input_.alias(shape, offset)};
      for (Index i = 0; i < shape.n; ++i) {
        const Draw& draw = draws[first + i];
        args.placements[i] = {.first = place_of(draws, first + i),
                              .size = stored_box(draw).size,
                              .origin = each_axis([&](int axis) {
                                return is_resident() ? static_cast<std::int32_t>(draw.box.origin[axis]) : 0;
                              }),
                              .mirrored = bits_of(draw.mirrored)};
      }
      kernels::run(args);
    }
  }

  Dataset data_;
  SharedNormalization normalization_;
  float farthest_;
  Tensor target_;
  Tensor input_;
  Tensor store_;
  std::vector<Index> places_;  // of each sample and of the end, if the data is resident
  std::vector<bool> present_;
  Stream uploads_;
  Slot filling_;
  Slot sent_;
};

}  // namespace

std::unique_ptr<Feed> make_gpu_feed(const Dataset& data, const Shape& shape, Device device,
                                    const LoaderOptions& options) {
  return std::make_unique<GpuFeed>(data, shape, device, options);
}

}  // namespace whorl::io::detail
