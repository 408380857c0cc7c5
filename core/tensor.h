// The tensor type.
#pragma once

#include <whorl/core/placement.h>
#include <whorl/core/stream.h>
#include <whorl/core/view.h>

#include <memory>
#include <span>
#include <vector>

namespace whorl {

namespace detail {
struct Expression;
struct Node;
}  // namespace detail
struct Partition;

/// A dense, channels-last array on a device. Copying a Tensor copies a reference, not the values.
class Tensor {
 public:
  /// Makes an undefined tensor, which stands for an absent optional operand.
  Tensor() = default;

  static Tensor empty(const Shape& shape, Device device = {}, DType dtype = DType::float32);
  static Tensor zeros(const Shape& shape, Device device = {}, DType dtype = DType::float32);
  static Tensor from_values(const Shape& shape, std::span<const float> values, Device device = {});

  /// Returns page-locked host memory, which `device` can copy to and from asynchronously.
  static Tensor pinned(const Shape& shape, Device device, DType dtype = DType::float32);

  /// Returns an uninitialised tensor with this tensor's device and type.
  Tensor sibling(const Shape& shape) const { return empty(shape, device(), dtype()); }

  /// Like `sibling`, but float32 in place of bfloat16. Use it for sums and statistics.
  Tensor wide_sibling(const Shape& shape) const { return empty(shape, device(), widened(dtype())); }

  bool defined() const { return defined_; }
  const Shape& shape() const { return view_.shape; }
  Index size() const { return view_.size(); }
  DType dtype() const { return view_.dtype; }
  Device device() const { return view_.device; }

  /// Returns the address of the values. Host code may dereference it only for a tensor on the CPU.
  template <class T = float>
  T* data() const {
    return view().as<T>();
  }

  const View& view() const {
    if (expression_) refuse_expression();
    return view_;
  }
  // Implicit, so that tensors can be written straight into a kernel's arguments.
  operator View() const { return view(); }      // NOLINT(google-explicit-constructor)
  operator Output() const { return {view()}; }  // NOLINT(google-explicit-constructor)

  /// Returns a tensor of another shape that shares this memory, from index `first` on. No gradient flows back.
  Tensor alias(const Shape& shape, Index first = 0) const;
  Tensor detached() const { return alias(shape()).with_partition(partition_).with_placement(placement_); }
  bool shares_memory() const { return memory_.use_count() > 1; }  ///< Internal.

  /// Returns a copy on `device`, and waits for the copy to finish. No gradient flows back.
  Tensor to(Device device) const;

  /// Overwrites the values without recording on the tape, and waits for the copy to finish.
  void assign(std::span<const float> values) const;

  /// `values` returns all values as float32, and `item` the value of a one-element tensor. Both wait for the device.
  std::vector<float> values() const;
  float item() const;

  bool requires_gradient() const;

  /// Internal. Returns how the field is split among ranks, or null if this tensor is a whole field. An op's result
  /// inherits the partition if its spatial size is the same.
  const std::shared_ptr<const Partition>& partition() const { return partition_; }
  Tensor with_partition(std::shared_ptr<const Partition> partition) const;

  /// Internal. An op's result inherits the placement of its inputs.
  const Placement& placement() const { return placement_; }
  Tensor with_placement(Placement placement) const;

  /// Internal. Inside `nn::fuse`, an elementwise op returns a tensor that has a formula in place of values.
  static Tensor of_expression(std::shared_ptr<const detail::Expression> expression, const View& like);
  const std::shared_ptr<const detail::Expression>& expression() const { return expression_; }

 private:
  friend class Gradient;
  [[noreturn]] static void refuse_expression();
  Tensor(std::shared_ptr<void> memory, const View& view) : memory_(std::move(memory)), view_(view), defined_(true) {}

  std::shared_ptr<void> memory_;
  View view_;
  bool defined_ = false;
  std::shared_ptr<detail::Node> node_;
  std::shared_ptr<const Partition> partition_;
  Placement placement_;
  std::shared_ptr<const detail::Expression> expression_;
};

/// Enqueues a copy between views of the same size in bytes. If either view is on a GPU, pass that GPU's stream.
void copy(const View& to, const View& from, const Stream& stream);

/// Enqueues zeroing of a view, on its device's stream.
void zero(const View& view);

}  // namespace whorl
