#include <whorl/core/check.h>
#include <whorl/io/loading/collator.h>
#include <whorl/io/select/gather.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/io/support/workers.h>

#include <cmath>

namespace whorl::io::detail {
namespace {

/// Turns each NaN into 0, and counts the other values.
Index take_out_mask(std::span<float> values, float* mask) {
  Index valid = 0;
  for (float& value : values) {
    const bool is_valid = !std::isnan(value);
    *mask++ = is_valid ? 1 : 0;
    value = is_valid ? value : 0;
    valid += is_valid ? 1 : 0;
  }
  return valid;
}

/// Changes the sign of the physical values that a mirror turns round.
void flip_components(std::span<float> values, Index channels, const AxisSet& mirrored, const LoaderOptions& options) {
  for (Index c = 0; c < channels; ++c) {
    if (!options.augmentation.flips(c, mirrored)) continue;
    const auto negated = static_cast<float>(options.normalization.negated(c));
    for (Index i = c; i < std::ssize(values); i += channels) values[i] = negated - values[i];
  }
}

/// See `Batch::metric`.
void fill_metric(const Dataset& data, const BatchItem& item, const AxisSet& wraps, float* metric) {
  const CellIndices indices = wrapped_indices(item.box, data.extent(item.sample), item.mirrored);
  const Coordinates positions = positions_of(data, item.sample);
  const auto along = each_axis([&](int axis) {
    const std::vector<double> gaps = gaps_between(positions[axis]);
    std::vector<std::array<float, 2>> inverses;
    for (Index i = 0; i < item.box.size[axis]; ++i) {
      double before = gaps[(indices[axis][i] + gaps.size() - 1) % gaps.size()];
      double after = gaps[indices[axis][i]];
      if (item.mirrored[axis]) std::swap(before, after);
      const Index place = item.in_crop.origin[axis] + i;
      if (!wraps[axis] && place == 0) before = 0;
      if (!wraps[axis] && place == item.in_crop.size[axis] - 1) after = 0;
      const auto inverse = [](double distance) { return distance != 0 ? static_cast<float>(1 / distance) : 0; };
      inverses.push_back({inverse(after), inverse(before + after)});
    }
    return inverses;
  });
  for (const auto& z : along[0]) {
    for (const auto& y : along[1]) {
      for (const auto& x : along[2]) {
        const std::array cell{z[0], z[1], y[0], y[1], x[0], x[1]};
        metric = std::copy(cell.end() - Index{2} * data.dimensions(), cell.end(), metric);
      }
    }
  }
}

std::span<float> sample_of(const Tensor& all, Index sample) {
  const Shape one = all.shape().with_samples(1);
  return {all.data() + sample * one.size(), static_cast<std::size_t>(one.size())};
}

/// Two sets of tensors take turns: the caller has one while the other is read into. A GPU, which comes here only for
/// more frames than it can assemble, gets copies.
class HostCollator final : public Collator {
 public:
  HostCollator(const Examples& examples, const Shape& shape, Device device, LoaderOptions options)
      : examples_(examples), device_(device), options_(std::move(options)) {
    const TaskSpec& task = examples.task();
    for (Slot* slot : {&in_use_, &filling_}) {
      slot->input = Tensor::empty(task.input_shape(shape));
      if (!task.target_is_input()) slot->target = Tensor::empty(task.target_shape(shape));
      if (examples.data().selection().mask_invalid) slot->mask = Tensor::empty(task.target_shape(shape));
      if (options_.metric) slot->metric = Tensor::empty(shape.with_channels(Index{2} * examples.data().dimensions()));
    }
  }

  void read(std::span<const BatchItem> items, const std::atomic<bool>& abandoned) override {
    std::atomic<Index> valid = 0;
    parallel_for(std::ssize(items), [&](Index i) {
      if (!abandoned) valid += read_example(items[i], i);
    });
    filling_.valid = valid;
  }

  Batch deliver(std::span<const BatchItem> items) override {
    std::swap(in_use_, filling_);
    const auto delivered = [&](const Tensor& all) {
      if (!all.defined()) return all;
      const Tensor part = all.alias(all.shape().with_samples(std::ssize(items)));
      return device_.is_cuda() ? part.to(device_) : part;
    };
    const Tensor input = delivered(in_use_.input);
    return {.input = input,
            .target = in_use_.target.defined() ? delivered(in_use_.target) : input,
            .mask = delivered(in_use_.mask),
            .metric = delivered(in_use_.metric),
            .global_values = in_use_.valid};
  }

 private:
  struct Slot {
    Tensor input;
    Tensor target;  ///< Unless it is the input.
    Tensor mask;
    Tensor metric;
    Index valid = 0;
  };

  /// Returns how many of its target's values are valid, if there is a mask.
  Index read_example(const BatchItem& item, Index place) const {
    const Examples::Crop crop{.example = item.example, .box = item.box, .mirrored = item.mirrored};
    const std::span<float> input = sample_of(filling_.input, place);
    std::span<float> target = input;
    examples_.read_input(crop, options_.normalization, input.data());
    prepare(input, item);
    if (filling_.target.defined()) {
      target = sample_of(filling_.target, place);
      examples_.read_target(crop, options_.normalization, target.data());
      if (!examples_.task().has_numeric_targets()) prepare(target, item);
    }
    if (options_.metric)
      fill_metric(examples_.data(), item, *options_.metric, sample_of(filling_.metric, place).data());
    if (!filling_.mask.defined()) return 0;
    const Index valid = take_out_mask(target, sample_of(filling_.mask, place).data());
    std::ranges::replace_if(input, [](float value) { return std::isnan(value); }, 0);
    return valid;
  }

  void prepare(std::span<float> frames, const BatchItem& item) const {
    flip_components(frames, std::ssize(examples_.data().channels()), item.mirrored, options_);
    if (const std::optional<float> farthest = options_.farthest)
      std::ranges::transform(frames, frames.begin(),
                             [limit = *farthest](float value) { return std::abs(value) > limit ? 0 : value; });
  }

  const Examples& examples_;
  Device device_;
  LoaderOptions options_;
  Slot in_use_;
  Slot filling_;
};

}  // namespace

std::unique_ptr<Collator> make_host_collator(const Examples& examples, const Shape& shape, Device device,
                                             const LoaderOptions& options) {
  require(device.is_cuda() || options.input_type == DType::float32, "On the CPU, batches are float32.");
  return std::make_unique<HostCollator>(examples, shape, device, options);
}

}  // namespace whorl::io::detail
