// Reverse-mode autograd on an eager tape. An op runs its forward kernel, and records a closure that runs its backward
// kernels:
//
//   return record(y, {x}, [x = x.detached(), dx = Gradient(x)](const Tensor& dy) {
//     run(MyBackward{.x = x, .dy = dy, .dx = dx.output()});
//   });
#pragma once

#include <whorl/core/tensor.h>

#include <functional>
#include <initializer_list>
#include <memory>

namespace whorl {

using BackwardFunction = std::function<void(const Tensor& result_gradient)>;

/// A handle to the buffer in which a tensor's gradient accumulates. The handle does not keep the tensor's values alive.
class Gradient {
 public:
  explicit Gradient(const Tensor& tensor) : node_(tensor.requires_gradient() ? tensor.node_ : nullptr) {}

  /// Internal. Returns the handle of a tracked tensor, even while that is frozen.
  static Gradient of_tracked(const Tensor& tensor) {
    Gradient gradient(tensor);
    gradient.node_ = tensor.node_;
    return gradient;
  }

  /// False for a tensor that needs no gradient, such as the input data.
  explicit operator bool() const { return node_ != nullptr; }

  /// Returns the output for one backward kernel. The first contribution overwrites the buffer, and later ones
  /// accumulate.
  Output output() const;

  /// Internal. If nothing has accumulated yet, makes `contribution` the gradient without a copy and returns true.
  bool adopt(const Tensor& contribution) const;

  /// Returns the gradient accumulated so far, or an undefined tensor if there is none.
  Tensor value() const;

  /// Internal. Zeroes the gradient if nothing has accumulated, as for a parameter that a step did not use.
  void zero_if_unset() const;

  /// Clears the gradient without touching its memory: the next contribution overwrites the buffer.
  void reset() const;

  /// Internal. Resets a gradient that an optimiser has used. What the same backward passes left in other tensors stays
  /// for their optimisers, but the next pass overwrites it and does not add to it.
  void consume() const;

  /// Internal. While frozen, a tracked tensor does not require a gradient.
  void set_frozen(bool frozen) const;
  bool is_frozen() const;

  /// Internal. Makes `backward` call `hook` once every use of this tensor has contributed to the gradient.
  void on_final(std::function<void()> hook) const;
  /// Internal. Makes `backward` call `hook` before it overwrites a gradient that `consume` has left behind.
  void on_discard(std::function<void()> hook) const;

  bool operator==(const Gradient&) const = default;

 private:
  friend Tensor track(const Tensor& values, const Tensor& storage);
  friend Tensor record_placed(const Tensor& result, std::span<const Tensor> inputs, BackwardFunction backward);
  friend Tensor recompute(const std::function<Tensor()>& compute);
  friend void backward(const Tensor& result, const Tensor& result_gradient);
  static Tensor attach(const Tensor& values, std::shared_ptr<detail::Node> node);

  std::shared_ptr<detail::Node> node_;
};

/// Returns a tensor that shares `values` and requires a gradient. The gradient accumulates in `storage`, if given.
Tensor track(const Tensor& values, const Tensor& storage = {});

/// Returns `result`. If any input requires a gradient, the op is first recorded on the tape. On several ranks, a result
/// of one value from an input of many counts as this rank's share of a sum over the batch, as a loss is.
Tensor record(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward);

// Internal. These are `record` for an op that treats each sample on its own, for one that is also linear in all its
// inputs together, and for one that has set its result's placement and partition itself.
Tensor record_by_sample(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward);
Tensor record_linear(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward);
Tensor record_placed(const Tensor& result, std::span<const Tensor> inputs, BackwardFunction backward);

/// Backpropagates from `result`. Each op's saved tensors are freed on the way, so a second call is an error.
void backward(const Tensor& result, const Tensor& result_gradient);

/// Activation checkpointing: returns `compute()` without saving its intermediate tensors, and calls `compute` again in
/// the backward pass. `compute` must capture its inputs by value, and do the same work both times:
///
///   recompute([this, x] { return block(x); })
Tensor recompute(const std::function<Tensor()>& compute);
/// Returns true while `recompute` repeats a forward pass, when running statistics must not be updated again.
bool is_recomputing();

/// Turns off recording on the calling thread for this scope, like torch.no_grad().
class NoGradient {
 public:
  NoGradient();
  ~NoGradient();
  NoGradient(const NoGradient&) = delete;
  NoGradient& operator=(const NoGradient&) = delete;

  static bool active();
};

}  // namespace whorl
