#include <whorl/core/check.h>
#include <whorl/io/feed.h>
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

/// Two sets of tensors take turns: the caller has one while the other is read into. A GPU, which comes here only for
/// masked data, gets copies.
class HostFeed final : public Feed {
 public:
  HostFeed(Dataset data, const Shape& shape, Device device, Normalization normalization)
      : data_(std::move(data)), device_(device), normalization_(std::move(normalization)) {
    for (Slot* slot : {&in_use_, &filling_}) {
      slot->values = Tensor::empty(shape);
      if (data_.selection().mask_invalid) slot->mask = Tensor::empty(shape);
    }
  }

  void read(std::span<const Draw> draws, const std::atomic<bool>& abandoned) override {
    const Index size = filling_.values.shape().with_samples(1).size();
    std::atomic<Index> valid = 0;
    share_out(std::ssize(draws), [&](Index i) {
      if (abandoned) return;
      float* const values = filling_.values.data() + i * size;
      data_.read(draws[i].sample, draws[i].box, normalization_, values);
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
    return {.input = input, .target = input, .mask = delivered(in_use_.mask), .global_values = in_use_.valid};
  }

 private:
  struct Slot {
    Tensor values;
    Tensor mask;
    Index valid = 0;
  };

  Dataset data_;
  Device device_;
  Normalization normalization_;
  Slot in_use_;
  Slot filling_;
};

}  // namespace

std::unique_ptr<Feed> make_host_feed(const Dataset& data, const Shape& shape, Device device,
                                     const LoaderOptions& options) {
  require(device.is_cuda() || options.input_type == DType::float32, "On the CPU, batches are float32.");
  return std::make_unique<HostFeed>(data, shape, device, options.normalization);
}

}  // namespace whorl::io::detail
