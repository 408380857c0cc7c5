#include <whorl/core/check.h>
#include <whorl/dist/parallel/reducer.h>
#include <whorl/nn/modules/parameters.h>

namespace whorl::nn {

namespace {

constexpr Index parameter_alignment = 16;  // a cache line, and more than cuDNN asks for

}  // namespace

void Variable::assign(std::span<const float> values) const {
  value.assign(values);
  if (rounded.defined()) rounded.assign(values);
}

Parameters::Parameters(const std::vector<std::pair<std::string, Variable*>>& variables, Device device,
                       bool with_rounded) {
  Index size = 0;
  for (const auto& [name, variable] : variables) size += round_up(variable->shape.size(), parameter_alignment);
  values_ = Tensor::zeros({.w = size}, device);
  gradients_ = Tensor::zeros({.w = size}, device);
  if (with_rounded) rounded_ = Tensor::zeros({.w = size}, device, DType::bfloat16);

  Index offset = 0;
  for (const auto& [name, variable] : variables) {
    variable->value = track(values_.alias(variable->shape, offset), gradients_.alias(variable->shape, offset));
    variable->rounded = with_rounded ? rounded_.alias(variable->shape, offset) : Tensor();
    entries_.push_back({.name = name, .variable = *variable, .offset = offset});
    offset += round_up(variable->shape.size(), parameter_alignment);
  }
}

dist::FlatGradients Parameters::gradients() const {
  dist::FlatGradients flat{.buffer = gradients_};
  for (const Entry& entry : entries_)
    flat.entries.push_back({.gradient = Gradient::of_tracked(entry.variable.value), .offset = entry.offset});
  return flat;
}

// A part's variables are neighbours in the buffers, so it needs only a range of each.
Parameters Parameters::of(const std::string& part) const {
  Parameters some = *this;
  std::erase_if(some.entries_,
                [&](const Entry& entry) { return entry.name != part && !entry.name.starts_with(part + '.'); });
  require(!some.entries_.empty(), "The model has no part '{}' with weights.", part);
  const Index first = some.entries_.front().offset;
  Index size = 0;
  for (Entry& entry : some.entries_) {
    require(entry.offset == first + size, "The weights of '{}' must be declared one after another.", part);
    entry.offset = std::exchange(size, size + round_up(entry.variable.shape.size(), parameter_alignment));
  }
  for (Tensor* buffer : {&some.values_, &some.rounded_, &some.gradients_}) *buffer = buffer->alias({.w = size}, first);
  return some;
}

Index Parameters::count() const {
  Index count = 0;
  for (const Entry& entry : entries_) count += entry.variable.shape.size();
  return count;
}

}  // namespace whorl::nn
