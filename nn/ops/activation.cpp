#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/nn/ops/activation.h>
#include <whorl/nn/ops/expression.h>
#include <whorl/nn/ops/operands.h>

namespace whorl::nn {

using kernels::run;

kernels::activation::Function function_of(const Activation& activation) {
  using KernelKind = kernels::activation::Kind;
  require(activation.slope >= 0, "leaky_relu: expected a slope of 0 or more, not {}.", activation.slope);
  if (activation.kind == Activation::Kind::none) return {.kind = KernelKind::leaky_relu, .slope = 1};
  static_assert(static_cast<KernelKind>(Activation::Kind::sigmoid) == KernelKind::sigmoid);
  return {.kind = static_cast<KernelKind>(activation.kind),
          .slope = activation.kind == Activation::Kind::leaky_relu ? activation.slope : 0};
}

namespace {

Tensor as_formula(const kernels::activation::Function& function, const Tensor& x) {
  using kernels::activation::Kind;
  if (function.kind == Kind::tanh) return apply_primitive("tanh", kernels::elementwise::Op::tanh, {x});
  if (function.kind == Kind::sigmoid) return apply_primitive("sigmoid", kernels::elementwise::Op::sigmoid, {x});
  if (function.kind == Kind::silu) return x * sigmoid(x);
  return where(x <= 0, function.kind == Kind::relu ? Operand(0) : x * function.slope, x);
}

}  // namespace

Tensor Activation::operator()(const Tensor& x) const {
  if (kind == Kind::none) return x;
  const kernels::activation::Function function = function_of(*this);
  if (is_fusing() || x.placement().is_partial) return fuse([&] { return as_formula(function, x); });
  const Tensor y = x.sibling(x.shape());
  run(kernels::activation::Forward{.function = function, .x = x, .y = y});
  return record_by_sample(
      y, {x}, [function, saved = function.needs_input() ? x : y, dx = Gradient(x)](const Tensor& dy) {
        run(kernels::activation::Backward{.function = function, .saved = saved, .dy = dy, .dx = dx.output()});
      });
}

Tensor relu(const Tensor& x) { return Activation{Activation::Kind::relu}(x); }
Tensor leaky_relu(const Tensor& x, float slope) { return Activation::leaky(slope)(x); }
Tensor silu(const Tensor& x) { return Activation{Activation::Kind::silu}(x); }
Tensor tanh(const Tensor& x) { return Activation{Activation::Kind::tanh}(x); }
Tensor sigmoid(const Tensor& x) { return Activation{Activation::Kind::sigmoid}(x); }

}  // namespace whorl::nn
