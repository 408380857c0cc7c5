// The tape. An op runs its forward kernel and records a closure that runs its backward kernels:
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

/// The place where a tensor's gradient gathers. It does not keep the tensor's values alive.
class Gradient {
 public:
  explicit Gradient(const Tensor& tensor) : node_(tensor.node_) {}

  /// False for a tensor that needs no gradient, such as the input data.
  explicit operator bool() const { return node_ != nullptr; }

  /// Memory for one kernel's contribution: the first overwrites and later ones accumulate.
  Output output() const;

  /// For Whorl's own use: takes `contribution` as the gradient without a copy, if it is the first, and says so.
  bool adopt(const Tensor& contribution) const;

  /// What has gathered so far; undefined if nothing has.
  Tensor value() const;

  /// For Whorl's own use: makes the gradient zero if nothing has gathered, as for a parameter that a step did not use.
  void zero_if_unset() const;

  /// Lets the next contribution overwrite.
  void reset() const;

  /// For Whorl's own use: has `backward` call `hook` once this tensor's last use has contributed.
  void on_final(std::function<void()> hook) const;

 private:
  friend Tensor track(const Tensor& values, const Tensor& storage);
  friend Tensor record(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward);
  friend Tensor recompute(const std::function<Tensor()>& compute);
  friend void backward(const Tensor& result, const Tensor& result_gradient);
  static Tensor attach(const Tensor& values, std::shared_ptr<detail::Node> node);

  std::shared_ptr<detail::Node> node_;
};

/// The same values, as a tensor whose gradient is wanted. It gathers in `storage`, if that is given.
Tensor track(const Tensor& values, const Tensor& storage = {});

/// Returns `result`, on the tape if any input needs a gradient.
Tensor record(const Tensor& result, std::initializer_list<Tensor> inputs, BackwardFunction backward);

/// Runs the ops that led to `result` in reverse, freeing what each kept. They cannot be run again.
void backward(const Tensor& result, const Tensor& result_gradient);

/// Returns `compute()`, but keeps nothing for backward, which calls it again. It must hold its inputs by value, and do
/// the same both times: `recompute([this, x] { return block(x); })`.
Tensor recompute(const std::function<Tensor()>& compute);
/// True in that second call, in which running statistics must not move again.
bool is_recomputing();

/// While one lives, this thread records nothing.
class NoGradient {
 public:
  NoGradient();
  ~NoGradient();
  NoGradient(const NoGradient&) = delete;
  NoGradient& operator=(const NoGradient&) = delete;

  static bool active();
};

}  // namespace whorl
