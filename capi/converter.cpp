#include <whorl/capi/converter.h>
#include <whorl/capi/gpu.h>
#include <whorl/core/check.h>
#include <whorl/nn/ops/arithmetic.h>

#include <algorithm>
#include <cmath>
#include <memory>

namespace whorl::capi {
namespace {

Tensor on(Device device, const Tensor& tensor) {
  return !tensor.defined() || tensor.device() == device ? tensor : tensor.to(device);
}

Tensor scales_of(const io::Normalization& normalization, Index channels, const Converter::Ranges& ranges = {}) {
  Tensor table = Tensor::empty({.w = channels, .c = sizeof(Transfer::Scale) / sizeof(double)}, {}, DType::float64);
  auto* const scales = table.data<Transfer::Scale>();
  std::uninitialized_fill_n(scales, channels, Transfer::Scale());
  for (std::size_t c = 0; c < normalization.scale.size(); ++c) {
    Transfer::Scale& own = scales[c] = {normalization.offset[c], normalization.scale[c], 1 / normalization.scale[c]};
    own.high = static_cast<float>(own.offset);
    own.low = static_cast<float>(own.offset - own.high);
    own.gain = std::isnormal(static_cast<float>(own.inverse)) ? static_cast<float>(own.inverse) : 0;
  }
  for (std::size_t c = 0; c < ranges.size(); ++c) {
    scales[c].lowest = std::max(scales[c].lowest, ranges[c].first);
    scales[c].highest = std::min(scales[c].highest, ranges[c].second);
  }
  return table;
}

void run_on_gpu(Transfer transfer, Device device) {
  const View on_host{.data = transfer.fault, .dtype = DType::float64};
  const Tensor fault = Tensor::empty({}, device, DType::float64);
  transfer.fault = fault.data<Index>();
  copy(fault, on_host, device.stream());
  enqueue_on_gpu(transfer, device);
  copy(on_host, fault, device.stream());
  device.stream().synchronize();
}

}  // namespace

Converter::Converter(const io::Normalization& normalization, Index channels, Device device, const Ranges& ranges)
    : device_(device),
      profile_shape_(Shape::of(1, normalization.profile_size, channels)),
      on_host_{.scales = scales_of(normalization, channels, ranges),
               .profile = normalization.profile.empty() ? Tensor()
                                                        : Tensor::from_values(profile_shape_, normalization.profile)},
      on_device_{.scales = on(device, on_host_.scales), .profile = on(device, on_host_.profile)} {}

Device Converter::device_of(const Array& array) const {
  const std::optional<int> gpu = device_.is_cuda() ? gpu_holding(array.data, device_) : std::nullopt;
  if (!gpu) return Device::cpu();
  require(*gpu == device_.index(), "The {} array is on cuda:{}, but the model is on {}.", array.axes.title(), *gpu,
          to_string(device_));
  return device_;
}

std::optional<std::string> Converter::move(bool to_tensor, const Array& array, Index frame, const Tensor& values,
                                           const Tensor& mask) const {
  const Shape& shape = array.sizes.frame;
  const Tables& tables = values.device().is_cuda() ? on_device_ : on_host_;
  Index fault = Transfer::no_fault;
  const Transfer transfer{.to_tensor = to_tensor,
                          .shape = shape,
                          .array = array.frame_data(frame),
                          .is_double = array.is_double,
                          .strides = array.strides.frame,
                          .tensor = values.data() + (to_tensor ? frame * shape.c : 0),
                          .pitch = values.shape().c,
                          .scales = tables.scales.data<Transfer::Scale>(),
                          .profile = tables.profile.data(),
                          .profile_shape = profile_shape_,
                          .mask = mask.data(),
                          .fault = &fault};
  values.device().is_cuda() ? run_on_gpu(transfer, device_) : run_on_host(transfer);
  if (fault == Transfer::no_fault) return std::nullopt;

  Shape place;
  for (const auto axis : {&Shape::c, &Shape::w, &Shape::h, &Shape::d, &Shape::n})
    place.*axis = std::exchange(fault, fault / shape.*axis) % shape.*axis;
  return array.axes.describe({.frame = place, .frames = frame});
}

Converter::Input Converter::read(const Array& array, bool masks) const {
  const auto& [shape, frames] = array.sizes;
  const Device device = device_of(array);
  const Tensor values = Tensor::empty(shape.with_channels(frames * shape.c), device);
  const Tensor mask = masks ? Tensor::empty(shape, device) : Tensor();
  for (Index frame = 0; frame < frames; ++frame) {
    if (const auto place = move(/*to_tensor=*/true, array, frame, values, mask)) {
      fail<InputError>("The {} array holds {}a value too large for float32 at {}, counting from 0.", array.axes.title(),
                       masks ? "" : "NaN, infinity or ", *place);
    }
  }
  return {.values = on(device_, values), .mask = on(device_, mask)};
}

std::optional<std::string> Converter::write_in_range(const Tensor& values, const Array& array, Index frame,
                                                     const Tensor& mask) const {
  const Device device = device_of(array);
  if (values.shape() != array.sizes.frame) fail("The model gave {} in place of {}.", values.shape(), array.sizes.frame);
  return move(/*to_tensor=*/false, array, frame, on(device, nn::cast(values, DType::float32)), on(device, mask));
}

void Converter::write(const Tensor& values, const Array& array, Index frame, const Tensor& mask) const {
  if (const auto place = write_in_range(values, array, frame, mask)) {
    fail<InputError>(
        "The model overflows at {} of the {} array, counting from 0. Is its input in the units of the training data?",
        *place, array.axes.title());
  }
}

void paste(const Tensor& tile, const Extent& origin, const Tensor& fields) {
  const Device device = fields.device();
  const Shape& whole = fields.shape();
  const Tensor values = nn::cast(tile, DType::float32);
  const Tensor unscaled = on(device, scales_of({}, whole.c));
  Index fault = Transfer::no_fault;  // Writing the result to the caller's array finds any overflow.
  const Transfer transfer{.to_tensor = false,
                          .shape = tile.shape(),
                          .array = fields.data() + whole.offset(0, origin[0], origin[1], origin[2]),
                          .strides = {.n = whole.offset(1, 0, 0, 0),
                                      .d = whole.offset(0, 1, 0, 0),
                                      .h = whole.offset(0, 0, 1, 0),
                                      .w = whole.c,
                                      .c = 1},
                          .tensor = values.data(),
                          .pitch = whole.c,
                          .scales = unscaled.data<Transfer::Scale>(),
                          .fault = &fault};
  device.is_cuda() ? run_on_gpu(transfer, device) : run_on_host(transfer);
}

}  // namespace whorl::capi
