#include <whorl/kernels/arithmetic/op.h>
#include <whorl/nn/operands.h>

#include <algorithm>

namespace whorl::nn {

void require_alike(std::string_view op, const Tensor& a, const Tensor& b) {
  require(a.defined() && b.defined(), "{}: a tensor is undefined. Has the model been initialised?", op);
  if (a.device() != b.device()) {
    fail<InputError>("{}: one tensor is on {} and another on {}.", op, to_string(a.device()), to_string(b.device()));
  }
  require(a.dtype() == b.dtype(), "{}: the tensors differ in type.", op);
}

void require_same_shape(std::string_view op, const Tensor& a, const Tensor& b) {
  require_alike(op, a, b);
  require(a.shape() == b.shape(), "{}: expected equal shapes, not {} and {}.", op, a.shape(), b.shape());
}

void require_per_channel(std::string_view op, const Tensor& x, const Tensor& values) {
  require_alike(op, x, values);
  require(values.size() == x.shape().c, "{}: expected {} channels, but the input has the shape {}.", op, values.size(),
          x.shape());
}

void require_positive(std::string_view op, std::string_view what, const Extent& extent) {
  if (std::ranges::min(extent) < 1)
    fail<InputError>("{}: the {} must be positive, not {}.", op, what, to_string(extent));
}

void pass_gradient(const Gradient& to, const Tensor& contribution) {
  if (to && !to.adopt(contribution)) kernels::run(kernels::arithmetic::Scale{.x = contribution, .y = to.output()});
}

}  // namespace whorl::nn
