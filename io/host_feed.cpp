#include <whorl/core/check.h>
#include <whorl/io/feed.h>
#include <whorl/io/picks.h>
#include <whorl/io/workers.h>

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
void fill_metric(const Dataset& data, const Draw& draw, const Picks& picks, const AxisSet& wraps, float* metric) {
  const Coordinates positions = positions_of(data, draw.sample);
  const auto along = each_axis([&](int axis) {
    const std::vector<double> gaps = gaps_between(positions[axis]);
    std::vector<std::array<float, 2>> inverses;
    for (Index i = 0; i < draw.box.size[axis]; ++i) {
      double before = gaps[(picks[axis][i] + gaps.size() - 1) % gaps.size()];
      double after = gaps[picks[axis][i]];
      if (draw.mirrored[axis]) std::swap(before, after);
      const Index place = draw.in_crop.origin[axis] + i;
      if (!wraps[axis] && place == 0) before = 0;
      if (!wraps[axis] && place == draw.in_crop.size[axis] - 1) after = 0;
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

/// Two sets of tensors take turns: the caller has one while the other is read into. A GPU, which comes here only for
/// masks or a metric, gets copies.
class HostFeed final : public Feed {
 public:
  HostFeed(Dataset data, const Shape& shape, Device device, LoaderOptions options)
      : data_(std::move(data)), device_(device), options_(std::move(options)) {
    for (Slot* slot : {&in_use_, &filling_}) {
      slot->values = Tensor::empty(shape);
      if (data_.selection().mask_invalid) slot->mask = Tensor::empty(shape);
      if (options_.metric) slot->metric = Tensor::empty(shape.with_channels(Index{2} * data_.dimensions()));
    }
  }

  void read(std::span<const Draw> draws, const std::atomic<bool>& abandoned) override {
    const Index size = filling_.values.shape().with_samples(1).size();
    std::atomic<Index> valid = 0;
    share_out(std::ssize(draws), [&](Index i) {
      if (abandoned) return;
      float* const values = filling_.values.data() + i * size;
      const Draw& draw = draws[i];
      const Picks picks = wrapped_picks(draw.box, data_.extent(draw.sample), draw.mirrored);
      read_picks(data_, draw.sample, picks, options_.normalization, values);
      flip_components({values, values + size}, filling_.values.shape().c, draw.mirrored, options_);
      if (const std::optional<float> farthest = options_.farthest)
        std::transform(values, values + size, values,
                       [limit = *farthest](float value) { return std::abs(value) > limit ? 0 : value; });
      if (const Tensor& metric = filling_.metric; options_.metric)
        fill_metric(data_, draw, picks, *options_.metric, metric.data() + metric.shape().offset(i, 0, 0, 0));
      if (filling_.mask.defined()) valid += take_out_mask({values, values + size}, filling_.mask.data() + i * size);
    });
    filling_.valid = valid;
  }

  Batch deliver(std::span<const Draw> draws) override {
    std::swap(in_use_, filling_);
    const auto delivered = [&](const Tensor& all) {
      if (!all.defined()) return all;
      const Tensor part = all.alias(all.shape().with_samples(std::ssize(draws)));
      return device_.is_cuda() ? part.to(device_) : part;
    };
    const Tensor input = delivered(in_use_.values);
    return {.input = input,
            .target = input,
            .mask = delivered(in_use_.mask),
            .metric = delivered(in_use_.metric),
            .global_values = in_use_.valid};
  }

 private:
  struct Slot {
    Tensor values;
    Tensor mask;
    Tensor metric;
    Index valid = 0;
  };

  Dataset data_;
  Device device_;
  LoaderOptions options_;
  Slot in_use_;
  Slot filling_;
};

}  // namespace

std::unique_ptr<Feed> make_host_feed(const Dataset& data, const Shape& shape, Device device,
                                     const LoaderOptions& options) {
  require(device.is_cuda() || options.input_type == DType::float32, "On the CPU, batches are float32.");
  return std::make_unique<HostFeed>(data, shape, device, options);
}

}  // namespace whorl::io::detail
