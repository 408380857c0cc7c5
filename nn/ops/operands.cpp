#include <whorl/kernels/arithmetic/op.h>
#include <whorl/nn/ops/operands.h>

#include <algorithm>

namespace whorl::nn {

void require_together(std::string_view op, const Tensor& a, const Tensor& b) {
  require(a.defined() && b.defined(),
          "{}: a tensor is undefined. Has the model been initialised, with each layer in add_part?", op);
  if (a.device() != b.device()) {
    fail<InputError>("{}: one tensor is on {} and another on {}.", op, to_string(a.device()), to_string(b.device()));
  }
  require(widened(a.dtype()) == widened(b.dtype()), "{}: one tensor is {} and another {}.", op, name_of(a.dtype()),
          name_of(b.dtype()));
}

void require_alike(std::string_view op, const Tensor& a, const Tensor& b) {
  require_together(op, a, b);
  require(a.dtype() == b.dtype(), "{}: one tensor is {} and another {}. Use cast.", op, name_of(a.dtype()),
          name_of(b.dtype()));
}

void require_same_shape(std::string_view op, const Tensor& a, const Tensor& b) {
  require_alike(op, a, b);
  require(a.shape() == b.shape(), "{}: expected equal shapes, not {} and {}.", op, a.shape(), b.shape());
}

void require_per_channel(std::string_view op, const Tensor& x, const Tensor& values) {
  require_together(op, x, values);
  require(values.dtype() != DType::bfloat16, "{}: numbers for each channel cannot be bfloat16.", op);
  require(values.size() == x.shape().c, "{}: expected {} channels, but the input has the shape {}.", op, values.size(),
          x.shape());
}

void require_samples_along_n(std::string_view op, const Tensor& x) {
  require(!x.placement().is_sharded() || x.shape().n % std::max<Index>(x.placement().part->samples.count, 1) == 0,
          "{}: the tensor {} has this rank's samples along another axis than n. Reshape it so that they stay there.",
          op, x.shape());
}

void require_whole_field(std::string_view op, const Tensor& x) {
  require(!x.partition(), "{} needs whole fields, and cannot be used with {}.", op, "split-domain"_option);
}

void require_same_space(std::string_view op, const Tensor& x, const Shape& shape) {
  require(!x.partition() || shape.space() == x.shape().space(),
          "{}: a field that ranks share must keep its size in space.", op);
}

void require_positive(std::string_view op, std::string_view what, const Extent& extent) {
  if (std::ranges::min(extent) < 1)
    fail<InputError>("{}: the {} must be positive, not {}.", op, what, to_string(extent));
}

void pass_gradient(const Gradient& to, const Tensor& contribution) {
  if (to && !to.adopt(contribution)) kernels::run(kernels::arithmetic::Scale{.x = contribution, .y = to.output()});
}

}  // namespace whorl::nn
