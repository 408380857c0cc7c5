#pragma once

#include <whorl/core/stream.h>
#include <whorl/core/view.h>

#include <memory>
#include <span>
#include <vector>

namespace whorl {

namespace detail {
struct Node;
}
struct Partition;

/// A dense, channels-last array on a device. Copies share their values, as pointers do.
class Tensor {
 public:
  /// No tensor: an absent optional operand.
  Tensor() = default;

  static Tensor empty(const Shape& shape, Device device = {}, DType dtype = DType::float32);
  static Tensor zeros(const Shape& shape, Device device = {}, DType dtype = DType::float32);
  static Tensor from_values(const Shape& shape, std::span<const float> values, Device device = {});

  /// Host memory that `device` can copy to and from while the host goes on.
  static Tensor pinned(const Shape& shape, Device device, DType dtype = DType::float32);

  /// An uninitialised tensor of this device and type.
  Tensor sibling(const Shape& shape) const { return empty(shape, device(), dtype()); }

  /// The same for sums and statistics, which are never bfloat16.
  Tensor wide_sibling(const Shape& shape) const { return empty(shape, device(), widened(dtype())); }

  bool defined() const { return defined_; }
  const Shape& shape() const { return view_.shape; }
  Index size() const { return view_.size(); }
  DType dtype() const { return view_.dtype; }
  Device device() const { return view_.device; }

  /// The host may follow this pointer only for a tensor on the CPU.
  template <class T = float>
  T* data() const {
    return view_.as<T>();
  }

  const View& view() const { return view_; }
  // Implicit, so that tensors can be written straight into a kernel's arguments.
  operator View() const { return view_; }      // NOLINT(google-explicit-constructor)
  operator Output() const { return {view_}; }  // NOLINT(google-explicit-constructor)

  /// The values from `first` on under another shape, sharing this memory. No gradient flows back.
  Tensor alias(const Shape& shape, Index first = 0) const;
  Tensor detached() const { return alias(shape()).with_partition(partition_); }
  bool shares_memory() const { return memory_.use_count() > 1; }  ///< For Whorl's own use.

  /// A copy on `device`, complete on return. No gradient flows back.
  Tensor to(Device device) const;

  /// Overwrites the values, off the tape. Complete on return.
  void assign(std::span<const float> values) const;

  /// The values, or the only value, as float32. Both wait for the device.
  std::vector<float> values() const;
  float item() const;

  bool requires_gradient() const { return node_ != nullptr; }

  /// For Whorl's own use: null unless this is one rank's part of a field. Results of that size in space inherit it.
  const std::shared_ptr<const Partition>& partition() const { return partition_; }
  Tensor with_partition(std::shared_ptr<const Partition> partition) const;

 private:
  friend class Gradient;
  Tensor(std::shared_ptr<void> memory, const View& view) : memory_(std::move(memory)), view_(view), defined_(true) {}

  std::shared_ptr<void> memory_;
  View view_;
  bool defined_ = false;
  std::shared_ptr<detail::Node> node_;
  std::shared_ptr<const Partition> partition_;
};

/// Enqueues a copy of equally many bytes, on the stream of whichever side is a GPU.
void copy(const View& to, const View& from, const Stream& stream);

/// Enqueues zeroing on the device's own stream.
void zero(const View& view);

}  // namespace whorl
