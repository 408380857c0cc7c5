#include <whorl/dist/parallel/reducer.h>
#include <whorl/nn/modules/parameters.h>

namespace whorl::nn {

void Variable::assign(std::span<const float> values) const {
  value.assign(values);
  if (rounded.defined()) rounded.assign(values);
}

Parameters::Parameters(const std::vector<std::pair<std::string, Variable*>>& variables, Device device,
                       bool with_rounded) {
  constexpr Index alignment = 16;  // a cache line, and more than cuDNN asks for
  Index size = 0;
  for (const auto& [name, variable] : variables) size += round_up(variable->shape.size(), alignment);
  values_ = Tensor::zeros({.w = size}, device);
  gradients_ = Tensor::zeros({.w = size}, device);
  if (with_rounded) rounded_ = Tensor::zeros({.w = size}, device, DType::bfloat16);

  Index offset = 0;
  for (const auto& [name, variable] : variables) {
    variable->value = track(values_.alias(variable->shape, offset), gradients_.alias(variable->shape, offset));
    variable->rounded = with_rounded ? rounded_.alias(variable->shape, offset) : Tensor();
    entries_.push_back({.name = name, .variable = *variable, .offset = offset});
    offset += round_up(variable->shape.size(), alignment);
  }
}

dist::FlatGradients Parameters::gradients() const {
  dist::FlatGradients flat{.buffer = gradients_};
  for (const Entry& entry : entries_)
    flat.entries.push_back({.gradient = Gradient(entry.variable.value), .offset = entry.offset});
  return flat;
}

Index Parameters::count() const {
  Index count = 0;
  for (const Entry& entry : entries_) count += entry.variable.shape.size();
  return count;
}

}  // namespace whorl::nn
