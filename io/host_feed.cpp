#include <whorl/core/check.h>
#include <whorl/io/feed.h>

namespace whorl::io::detail {
namespace {

/// Two tensors take turns: the caller has one while the other is read into.
class HostFeed final : public Feed {
 public:
  HostFeed(Dataset data, const Shape& shape, Normalization normalization)
      : data_(std::move(data)),
        normalization_(std::move(normalization)),
        in_use_(Tensor::empty(shape)),
        filling_(Tensor::empty(shape)) {}

  void read(std::span<const Draw> draws, const std::atomic<bool>& abandoned) override {
    for (Index i = 0; i < std::ssize(draws) && !abandoned; ++i) {
      data_.read(draws[i].sample, draws[i].box, normalization_, filling_.data() + filling_.shape().offset(i, 0, 0, 0));
    }
  }

  Batch deliver(std::span<const Draw> draws) override {
    std::swap(in_use_, filling_);
    const Tensor input = in_use_.alias(in_use_.shape().with_samples(std::ssize(draws)));
    return {.input = input, .target = input};
  }

 private:
  Dataset data_;
  Normalization normalization_;
  Tensor in_use_;
  Tensor filling_;
};

}  // namespace

std::unique_ptr<Feed> make_host_feed(const Dataset& data, const Shape& shape, const LoaderOptions& options) {
  require(options.input_type == DType::float32, "On the CPU, batches are float32.");
  return std::make_unique<HostFeed>(data, shape, options.normalization);
}

}  // namespace whorl::io::detail
