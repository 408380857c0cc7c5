#include <whorl/apps/labs/checker/values.h>
#include <whorl/core/random.h>

namespace whorl::labs {

Tensor noise(const Shape& shape, std::uint64_t seed, DType dtype) {
  std::vector<float> values(shape.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(2 * Random(seed).uniform(i) - 1);
  Tensor tensor = Tensor::empty(shape, Device::cpu(), dtype);
  tensor.assign(values);
  return tensor;
}

std::vector<double> exact_values(const Tensor& tensor) {
  if (tensor.dtype() != DType::float64) {
    const std::vector<float> values = tensor.values();
    return {values.begin(), values.end()};
  }
  const Tensor host = tensor.to(Device::cpu());
  return {host.data<double>(), host.data<double>() + host.size()};
}

View described(const Shape& shape, DType dtype) {
  static char nowhere = 0;
  return {.data = &nowhere, .shape = shape, .dtype = dtype};
}

}  // namespace whorl::labs
