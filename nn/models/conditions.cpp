#include <whorl/core/check.h>
#include <whorl/nn/models/conditions.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/strided.h>

namespace whorl::nn {

Conditions Conditions::of(const io::Batch& batch, const io::Conditioning& conditioning, Index step) {
  const auto of_step = [&](const char* name, Index channels) {
    return channels > 0 ? take_channels(batch.at(name), step * channels, channels) : Tensor();
  };
  return {.inputs = of_step(io::Batch::inputs, std::ssize(conditioning.inputs)),
          .parameters = of_step(io::Batch::parameters, std::ssize(conditioning.parameters))};
}

Tensor Conditions::after(const Tensor& fields) const {
  if (!inputs.defined() && !parameters.defined()) return fields;
  Tensor x = cast(fields, widened(fields.dtype()));
  if (inputs.defined()) x = concatenate(x, inputs);
  if (!parameters.defined()) return x;
  const Shape everywhere = x.shape().with_channels(parameters.shape().c);
  return concatenate(x, expand(parameters.with_partition(nullptr), everywhere).with_partition(x.partition()));
}

ConditionedInput::ConditionedInput(const Tensor& x, const io::Conditioning& conditioning) : fields(x) {
  const Index count = std::ssize(conditioning.parameters);
  if (count == 0) return;
  const Index first = x.shape().c - count;
  fields = take_channels(x, 0, first);
  // Any cell will do, so a rank reads its own part of a field.
  const Shape cell{.n = x.shape().n, .c = count};
  parameters = gather_view(x.detached().with_partition(nullptr), box_in(x.shape(), cell, {0, 0, 0, 0, first}), cell);
}

Film::Film(const io::Conditioning& conditioning, Index channels) {
  if (conditioning.parameters.empty()) return;
  const LinearOptions zeros{.bias = false, .gain = 0};
  scale_ = &add_part("scale", Linear(std::ssize(conditioning.parameters), channels, zeros));
  shift_ = &add_part("shift", Linear(std::ssize(conditioning.parameters), channels, zeros));
}

Tensor Film::forward(const Tensor& x, const Tensor& parameters) {
  if (scale_ == nullptr) return x;
  const Tensor scale = (*scale_)(parameters);
  const Tensor shift = (*shift_)(parameters);
  return fuse([&] { return x * (1 + scale) + shift; });
}

}  // namespace whorl::nn
