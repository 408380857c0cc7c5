// Kernels turn the samples in a GPU's store into a batch: they crop, mirror, normalise, interleave and round them, put
// frames side by side, take out the mask, filter, and work out the metric.
#include <whorl/io/loading/gaussian.h>
#include <whorl/io/loading/gpu_store.h>
#include <whorl/io/select/block.h>
#include <whorl/kernels/batch/op.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace whorl::io::detail {
namespace {

namespace steps = kernels::batch;

/// Samples are filtered in groups of about this many values, margins included.
constexpr Index filtered_values_at_once = Index{1} << 24;

std::uint32_t bits_of(const AxisSet& axes) { return (axes[0] ? 1U : 0U) | (axes[1] ? 2U : 0U) | (axes[2] ? 4U : 0U); }

steps::Placement placement(const Extent& size, const Extent& origin, const AxisSet& mirrored) {
  const auto narrow = [](const Extent& wide) {
    return each_axis([&](int axis) { return static_cast<std::int32_t>(wide[axis]); });
  };
  return {.size = narrow(size), .origin = narrow(origin), .mirrored = bits_of(mirrored)};
}

Tensor samples_of(const Tensor& all, Range samples) {
  return all.alias(all.shape().with_samples(samples.count), all.shape().offset(samples.first, 0, 0, 0));
}

/// Calls `work` for runs of at most `most` of the samples below `count`.
void in_runs(Index count, Index most, const std::function<void(Range)>& work) {
  for (Index first = 0; first < count; first += most) work({.first = first, .count = std::min(most, count - first)});
}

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

/// The input's Gaussian filter, and the memory between its passes. If the task has no filter, this stays empty.
struct Gaussian {
  Gaussian(const Examples& examples, const Shape& batch, Device device) {
    if (!examples.task().filters_input()) return;
    const std::vector<float> taps = gaussian_weights(examples.task().sigma);
    weights = Tensor::from_values({.c = std::ssize(taps)}, taps, device);
    const Index radius = std::ssize(taps) / 2;
    margin[2] = radius;  // so that there is a pass even for fields of one cell
    for (const Block& block : examples.data().blocks()) {
      for (int axis = 0; axis < 2; ++axis) margin[axis] = block.extent[axis] > 1 ? radius : margin[axis];
    }
    wider = Shape::of(1, each_axis([&](int axis) { return batch.space()[axis] + 2 * margin[axis]; }), batch.c);
    wider.n = std::clamp<Index>(filtered_values_at_once / wider.size(), 1, std::max<Index>(batch.n, 1));
    values = Tensor::empty(wider, device);
    spare = values.sibling(wider);
    if (!examples.data().selection().mask_invalid) return;
    valid = values.sibling(wider);
    valid_share = values.sibling(batch.with_samples(wider.n));
  }

  /// Filters `x`, which it overwrites, along each axis in turn. `last` has the last pass's result and options.
  void apply(Tensor x, steps::Filter last) const {
    Tensor here = x;
    Tensor there = spare;
    for (int axis = 0; axis < 2; ++axis) {
      if (margin[axis] == 0) continue;
      Extent size = x.shape().space();
      size[axis] -= 2 * margin[axis];
      const Tensor y = there.alias(Shape::of(x.shape().n, size, x.shape().c));
      kernels::run(steps::Filter{.axis = axis, .weights = weights, .x = x, .y = y});
      x = y;
      std::swap(here, there);
    }
    last.axis = 2;
    last.weights = weights;
    last.x = x;
    kernels::run(last);
  }

  Extent margin{};
  Shape wider;  ///< The samples that are filtered at a time, with their margins.
  Tensor weights;
  Tensor values;
  Tensor spare;
  Tensor valid;        ///< The mask of `values`,
  Tensor valid_share;  ///< and that mask filtered, which turns sums into means over the valid cells.
};

class GpuCollator final : public Collator {
 public:
  GpuCollator(const Examples& examples, const Shape& shape, Device device, const LoaderOptions& options)
      : examples_(examples),
        task_(examples.task()),
        farthest_(options.farthest.value_or(steps::no_limit)),
        wraps_(options.metric.value_or(AxisSet{})),
        normalization_(options.normalization, options.augmentation, shape.c, device),
        target_(Tensor::empty(task_.target_shape(shape), device)),
        input_(target_),
        gaussian_(examples, shape, device),
        store_(examples, shape, gaussian_.margin, normalization_.on_host, device, options) {
    // A surrogate adds its layers' result to its input, which must therefore stay exact.
    const DType input_type = task_.target_is_input() ? options.input_type : DType::float32;
    if (!task_.target_is_input() || input_type != DType::float32)
      input_ = Tensor::empty(task_.input_shape(shape), device, input_type);
    if (examples.data().selection().mask_invalid) mask_ = target_.sibling(target_.shape());
    if (options.metric) metric_ = target_.sibling(shape.with_channels(Index{2} * examples.data().dimensions()));
    if (task_.has_numeric_targets()) unchanged_ = SharedNormalization({}, {}, target_.shape().c, device).on_gpu;
  }

  void read(std::span<const BatchItem> items, const std::atomic<bool>& abandoned) override {
    store_.read(items, abandoned);
    if (mask_.defined() && !abandoned) valid_ = count_valid(items);
  }

  Batch deliver(std::span<const BatchItem> items) override {
    const Range all{.count = std::ssize(items)};
    const Batch batch{.input = samples_of(input_, all),
                      .target = samples_of(target_, all),
                      .mask = samples_of(mask_, all),
                      .metric = samples_of(metric_, all),
                      .global_values = valid_,
                      .stable = true};
    store_.use([&] {
      fill_target(items, batch);
      if (task_.filters_input()) {
        fill_filtered_input(items, batch);
      } else if (!task_.target_is_input()) {
        assemble(items, {.frames = {.count = task_.history}, .farthest = farthest_, .values = batch.input});
      }
      if (metric_.defined()) fill_metric(items, batch.metric);
    });
    return batch;
  }

 private:
  /// Some frames of the items from `first_item` on, as many as `values` has samples.
  struct Fields {
    Index first_item = 0;
    Range frames{.count = 1};
    Extent margin{};
    float farthest = steps::no_limit;
    Tensor values;
    Tensor rounded;
    Tensor mask;
  };

  Range target_frames() const { return {.first = examples_.frames() - task_.horizon, .count = task_.horizon}; }

  Index count_valid(std::span<const BatchItem> items) const {
    Index valid = 0;
    for (Index i = 0; i < std::ssize(items); ++i) {
      if (task_.has_numeric_targets()) {
        valid += std::ranges::count_if(examples_.numbers(items[i].example), [](double x) { return !std::isnan(x); });
        continue;
      }
      for (Index frame = target_frames().first; frame < target_frames().end(); ++frame)
        valid += store_.count_valid(i, frame, items[i].box.size);
    }
    return valid;
  }

  void assemble(std::span<const BatchItem> items, const Fields& fields) const {
    const Index frames = fields.frames.count;
    if (frames == 0) return;
    in_runs(fields.values.shape().n, std::min(steps::most_samples, steps::most_frames / frames), [&](Range some) {
      steps::Assemble args{
          .reflecting = bits_of(each_axis([&](int axis) { return fields.margin[axis] > 0 && !task_.periodic[axis]; })),
          .farthest = fields.farthest,
          .store = store_.memory(),
          .normalization = normalization_.on_gpu,
          .values = samples_of(fields.values, some),
          .rounded = samples_of(fields.rounded, some),
          .mask = samples_of(fields.mask, some)};
      for (Index i = 0; i < some.count; ++i) {
        const Index item = fields.first_item + some.first + i;
        const GpuStore::Frame& stored = store_.frame(item, 0);
        const Extent origin = each_axis([&](int axis) { return stored.origin[axis] - fields.margin[axis]; });
        args.placements[i] = placement(stored.size, origin, items[item].mirrored);
        for (Index frame = 0; frame < frames; ++frame)
          args.starts[i * frames + frame] = store_.frame(item, fields.frames.first + frame).first;
      }
      kernels::run(args);
    });
  }

  void fill_target(std::span<const BatchItem> items, const Batch& batch) const {
    if (!task_.has_numeric_targets()) {
      assemble(items, {.frames = target_frames(),
                       .farthest = farthest_,
                       .values = batch.target,
                       .rounded = batch.input.dtype() == DType::bfloat16 ? batch.input : Tensor(),
                       .mask = batch.mask});
      return;
    }
    // Numeric targets are assembled as a field of one cell.
    in_runs(std::ssize(items), steps::most_samples, [&](Range some) {
      steps::Assemble args{.store = store_.memory(),
                           .normalization = unchanged_,
                           .values = samples_of(batch.target, some),
                           .mask = samples_of(batch.mask, some)};
      for (Index i = 0; i < some.count; ++i) {
        args.placements[i] = placement({1, 1, 1}, {}, {});
        args.starts[i] = store_.frame(some.first + i, 0).targets;
      }
      kernels::run(args);
    });
  }

  /// Needs the batch's mask.
  void fill_filtered_input(std::span<const BatchItem> items, const Batch& batch) const {
    in_runs(std::ssize(items), gaussian_.wider.n, [&](Range some) {
      const auto scratch = [&](const Tensor& all) { return samples_of(all, {.count = some.count}); };
      assemble(items, {.first_item = some.first,
                       .margin = gaussian_.margin,
                       .values = scratch(gaussian_.values),
                       .mask = scratch(gaussian_.valid)});
      if (batch.mask.defined()) gaussian_.apply(scratch(gaussian_.valid), {.y = scratch(gaussian_.valid_share)});
      gaussian_.apply(scratch(gaussian_.values), {.farthest = farthest_,
                                                  .divisor = scratch(gaussian_.valid_share),
                                                  .mask = samples_of(batch.mask, some),
                                                  .y = samples_of(batch.input, some)});
    });
  }

  void fill_metric(std::span<const BatchItem> items, const Tensor& metric) const {
    in_runs(std::ssize(items), steps::most_samples, [&](Range some) {
      const Box& part = items.front().in_crop;
      const auto crop_cell = [&](int axis, Index cell) { return wraps_[axis] ? -1 : cell - part.origin[axis]; };
      steps::Metric args{.first_cell = each_axis([&](int axis) { return crop_cell(axis, 0); }),
                         .last_cell = each_axis([&](int axis) { return crop_cell(axis, part.size[axis] - 1); }),
                         .store = store_.memory(),
                         .metric = samples_of(metric, some)};
      for (Index i = 0; i < some.count; ++i) {
        const BatchItem& item = items[some.first + i];
        args.placements[i] = placement(examples_.data().extent(item.sample), item.box.origin, item.mirrored);
        args.starts[i] = store_.frame(some.first + i, 0).gaps;
      }
      kernels::run(args);
    });
  }

  const Examples& examples_;
  const TaskSpec& task_;
  float farthest_;
  AxisSet wraps_;  // for the metric
  SharedNormalization normalization_;
  Tensor unchanged_;  // the normalisation of a regression's targets, which the host has scaled
  Tensor target_;
  Tensor input_;
  Tensor mask_;
  Tensor metric_;
  Gaussian gaussian_;
  GpuStore store_;
  Index valid_ = 0;
};

}  // namespace

bool gpu_can_assemble(const TaskSpec& task) { return std::max(task.history, task.horizon) <= steps::most_frames; }

std::unique_ptr<Collator> make_gpu_collator(const Examples& examples, const Shape& shape, Device device,
                                            const LoaderOptions& options) {
  return std::make_unique<GpuCollator>(examples, shape, device, options);
}

}  // namespace whorl::io::detail
