#include <whorl/core/backend/activity.h>
#include <whorl/core/backend/backend.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/bfloat16.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/tensor.h>

#include <algorithm>

namespace whorl {
namespace {

/// Checks the size in floating point, so that an absurd shape cannot overflow to a small size.
std::size_t checked_bytes(const Shape& shape, DType dtype) {
  auto bytes = static_cast<double>(size_of(dtype));
  for (const Index size : {shape.n, shape.d, shape.h, shape.w, shape.c}) {
    require(size >= 0, "A tensor cannot have the shape {}.", shape);
    bytes *= static_cast<double>(size);
  }
  if (bytes > 0x1p53) fail<OutOfMemory>("Out of memory: a tensor of shape {} would take {:.3g} bytes.", shape, bytes);
  return static_cast<std::size_t>(bytes);
}

void require_defined(const char* op, const Tensor& tensor) {
  require(tensor.defined(),
          "{}: the tensor is undefined, as is a gradient before backward or a weight before initialize.", op);
}

void copy_and_wait(const View& to, const View& from) {
  const Stream& stream = (from.device.is_cuda() ? from : to).device.stream();
  if (to.device != stream.device()) to.device.stream().synchronize();
  copy(to, from, stream);
  stream.synchronize();
}

}  // namespace

Tensor Tensor::empty(const Shape& shape, Device device, DType dtype) {
  const std::shared_ptr<void> memory = Pool::of(device).allocate(checked_bytes(shape, dtype));
  return {memory, {.data = memory.get(), .shape = shape, .dtype = dtype, .device = device}};
}

Tensor Tensor::zeros(const Shape& shape, Device device, DType dtype) {
  Tensor tensor = empty(shape, device, dtype);
  zero(tensor);
  return tensor;
}

Tensor Tensor::from_values(const Shape& shape, std::span<const float> values, Device device) {
  Tensor tensor = empty(shape, device);
  tensor.assign(values);
  return tensor;
}

void Tensor::assign(std::span<const float> values) const {
  require_defined("assign", *this);
  require(std::ssize(values) == size(), "A tensor of shape {} needs {} values, not {}.", shape(), size(),
          values.size());
  const auto upload = [&]<class T>(std::vector<T> converted) {
    copy_and_wait(view(), {.data = converted.data(), .shape = shape(), .dtype = dtype()});
  };
  switch (dtype()) {
    case DType::bfloat16: upload(std::vector<Bfloat16>(values.begin(), values.end())); break;
    case DType::float64: upload(std::vector<double>(values.begin(), values.end())); break;
    case DType::float32: copy_and_wait(view(), {.data = const_cast<float*>(values.data()), .shape = shape()});
  }
}

Tensor Tensor::pinned(const Shape& shape, Device device, DType dtype) {
  const std::size_t bytes = checked_bytes(shape, dtype);
  if (!device.is_cuda() || bytes == 0) return empty(shape, Device::cpu(), dtype);
  detail::Backend& backend = detail::backend_of(device);
  void* memory = bytes <= Pool::of(Device::cpu()).limit() ? backend.allocate_pinned(bytes) : nullptr;
  if (memory == nullptr) fail<OutOfMemory>("Out of memory: {} could not be pinned.", host::format_bytes(bytes));
  return {{memory, [&backend](void* pinned) { backend.release_pinned(pinned); }},
          {.data = memory, .shape = shape, .dtype = dtype}};
}

Tensor Tensor::alias(const Shape& shape, Index first) const {
  if (!defined()) return {};
  require(first >= 0 && first + shape.size() <= size(), "A tensor of shape {} holds no {} from value {} on.",
          view_.shape, shape, first);
  View part = view().flat_slice(first, shape.size());
  part.shape = shape;
  return {memory_, part};
}

Tensor Tensor::with_partition(std::shared_ptr<const Partition> partition) const {
  Tensor marked = *this;
  marked.partition_ = std::move(partition);
  return marked;
}

Tensor Tensor::with_placement(Placement placement) const {
  Tensor placed = *this;
  placed.placement_ = std::move(placement);
  return placed;
}

Tensor Tensor::of_expression(std::shared_ptr<const detail::Expression> expression, const View& like) {
  Tensor tensor(nullptr, like);
  tensor.expression_ = std::move(expression);
  return tensor;
}

void Tensor::refuse_expression() {
  fail<InputError>("fuse: only elementwise ops can take a tensor that was computed inside it. Move the other op out.");
}

Tensor Tensor::to(Device device) const {
  require_defined("to", *this);
  const Tensor result = empty(shape(), device, dtype());
  copy_and_wait(result, view());
  return result.with_placement(placement_);
}

std::vector<float> Tensor::values() const {
  require_defined("values", *this);
  const Tensor host = device().is_cuda() ? to(Device::cpu()) : *this;
  if (dtype() == DType::bfloat16) return {host.data<Bfloat16>(), host.data<Bfloat16>() + size()};
  if (dtype() == DType::float64) return {host.data<double>(), host.data<double>() + size()};
  return {host.data(), host.data() + size()};
}

float Tensor::item() const {
  require(size() == 1, "item: expected one value, but the tensor has the shape {}.", shape());
  return values().front();
}

void copy(const View& to, const View& from, const Stream& stream) {
  require(to.bytes() == from.bytes(), "copy: {} bytes do not fit {}.", from.bytes(), to.bytes());
  if (to.size() == 0 || DryRun::active()) return;
  ++detail::activity().launches;
  detail::backend_of(stream.device()).copy(to.data, from.data, to.bytes(), stream.native());
}

void zero(const View& view) {
  if (view.size() == 0 || DryRun::active()) return;
  ++detail::activity().launches;
  detail::backend_of(view.device).set_bytes(view.data, 0, view.bytes(), view.device.stream().native());
}

}  // namespace whorl
