#include <whorl/core/autograd.h>
#include <whorl/nn/ops/strided.h>

namespace whorl::nn {

StridedLayout box_in(const Shape& array, const Shape& box, const std::array<Index, 5>& origin,
                     const std::array<Index, 5>& steps) {
  std::array<kernels::strided::Axis, 5> axes;
  Index offset = 0;
  for (Index axis = 4, stride = 1; axis >= 0; stride *= array.sizes()[axis--]) {
    axes[axis] = {.size = box.sizes()[axis], .stride = stride * steps[axis]};
    offset += origin[axis] * stride;
  }
  return {axes, offset};
}

StridedLayout permutation_of(const std::vector<Index>& sizes, const std::vector<int>& order) {
  std::vector<Index> strides(sizes.size(), 1);
  for (std::size_t axis = sizes.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * sizes[axis];
  std::vector<kernels::strided::Axis> axes;
  axes.reserve(order.size());
  for (const int axis : order) axes.push_back({.size = sizes[axis], .stride = strides[axis]});
  return {axes, 0};
}

Tensor gather_view(const Tensor& x, const StridedLayout& layout, const Shape& shape) {
  const Tensor y = x.sibling(shape);
  kernels::run(kernels::strided::Copy{.layout = layout, .from = x, .to = y});
  const auto backward = [layout, leaves_some_out = shape.size() < x.size(), dx = Gradient(x)](const Tensor& dy) {
    if (leaves_some_out) dx.zero_if_unset();
    kernels::run(kernels::strided::Copy{.layout = layout, .scatters = true, .from = dy, .to = dx.output()});
  };
  return record_placed(y.with_placement(x.placement()).with_partition(x.partition()), std::array{x}, backward);
}

}  // namespace whorl::nn
