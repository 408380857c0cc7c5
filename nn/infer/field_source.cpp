#include <whorl/io/select/gather.h>
#include <whorl/kernels/pad/op.h>
#include <whorl/nn/infer/field_source.h>
#include <whorl/nn/infer/tiling.h>
#include <whorl/nn/models/padding.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {

FieldSource source_of(io::Dataset data, Index sample, const io::Normalization& normalization, Device device,
                      const Extent& stride) {
  return [data = std::move(data), sample, normalization, device, stride](const io::Box& box) {
    const Extent field = data.extent(sample);
    io::detail::CellIndices cells =
        io::detail::wrapped_indices(box, each_axis([&](int axis) { return round_up(field[axis], stride[axis]); }));
    for (int axis = 0; axis < 3; ++axis) {
      for (Index& cell : cells[axis]) cell = std::min(cell, field[axis] - 1);
    }
    const Tensor values = Tensor::empty(Shape::of(1, box.size, std::ssize(data.channels())));
    io::detail::gather_cells(data, sample, cells, normalization, values.data());
    return as_model_input(values, device);
  };
}

FieldSource source_of(Tensor fields, const Extent& stride) {
  return [fields = std::move(fields), stride](const io::Box& box) {
    const bool is_inside = intersection(box, {.size = fields.shape().space()}).size == box.size;
    return window(is_inside ? fields : pad_to_multiple(fields, stride), box);
  };
}

std::vector<float> read_box(const io::Dataset& data, Index sample, const io::Box& box,
                            const io::Normalization& normalization) {
  std::vector<float> values(volume(box.size) * data.channels().size());
  data.read(sample, box, normalization, values.data());
  return values;
}

Tensor parameters_of(const io::detail::Conditions& conditions, Index sample, Device device) {
  const std::vector<float> values = conditions.normalized_parameters(sample);
  return values.empty() ? Tensor() : Tensor::from_values({.c = std::ssize(values)}, values, device);
}

Tensor as_model_input(const Tensor& on_host, Device device) {
  std::replace_if(on_host.data(), on_host.data() + on_host.size(), [](float value) { return std::isnan(value); }, 0);
  return device.is_cuda() ? on_host.to(device) : on_host;
}

Tensor window(const Tensor& x, const io::Box& box, Boundary boundary) {
  if (box.origin == Extent{} && box.size == x.shape().space()) return x;
  const Tensor y = x.sibling(x.shape().with_space(box.size));
  const kernels::pad::Edges edges{.before = each_axis([&](int axis) { return -box.origin[axis]; }),
                                  .boundaries = {boundary, boundary, boundary}};
  kernels::run(kernels::pad::Forward{.edges = edges, .x = x, .y = y});
  return y;
}

}  // namespace whorl::nn
