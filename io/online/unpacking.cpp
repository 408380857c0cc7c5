#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/online/unpacking.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <numeric>

namespace whorl::io {

using detail::Indices;
using detail::Role;

std::string sample_axes(std::string axes) {
  std::erase_if(axes, [](char letter) { return detail::role_of(letter) != Role::space; });
  std::ranges::sort(axes, std::greater());
  return axes;
}

Unpacked unpack(const WireTensor& tensor, const std::string& axes) {
  require(tensor.shape.size() == axes.size(), "It is {}, but {} {} names {} axes.", tensor.describe(), "axes"_option,
          axes, axes.size());
  // The stored axes in the order samples, channels, z, y, x.
  std::vector<std::size_t> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto place_of = [&](std::size_t axis) {
    const Role role = detail::role_of(axes[axis]);
    if (role == Role::space) return 2 + 'z' - axes[axis];
    return role == Role::channel ? 1 : 0;
  };
  std::ranges::sort(order, {}, [&](std::size_t axis) { return std::pair(place_of(axis), axis); });
  const Indices stored_strides = detail::strides_of(tensor.shape);
  Indices sizes;
  Indices strides;
  Index count = 1;
  SampleShape shape{.channels = 1};
  for (const std::size_t axis : order) {
    const Role role = detail::role_of(axes[axis]);
    const Index size = sizes.emplace_back(tensor.shape[axis]);
    strides.push_back(stored_strides[axis]);
    if (role == Role::sample) count *= size;
    if (role == Role::channel) shape.channels *= size;
    if (role == Role::space) shape.extent = {shape.extent[1], shape.extent[2], size};
  }
  require(shape.channels <= limits::channels, "It has {} channels, and the limit is {}. Check {}.", shape.channels,
          limits::channels, "axes"_option);

  std::vector<float> values = tensor.floats();
  if (strides != detail::strides_of(sizes)) {
    const std::vector<float> stored = values;
    const detail::Hyperslab all = detail::whole(sizes);
    detail::for_each_run(all, strides, all, detail::strides_of(sizes), [&](const detail::Run& run) {
      for (Index i = 0; i < run.count; ++i) values[run.to + i * run.to_step] = stored[run.from + i * run.from_step];
    });
  }
  if (count == 1) return {shape, {std::make_shared<const std::vector<float>>(std::move(values))}};
  Unpacked unpacked{.shape = shape};
  for (auto first = values.begin(); first != values.end(); first += shape.values())
    unpacked.samples.push_back(std::make_shared<const std::vector<float>>(first, first + shape.values()));
  return unpacked;
}

}  // namespace whorl::io
