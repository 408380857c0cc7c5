#include <fmt/ranges.h>
#include <whorl/capi/given_conditions.h>
#include <whorl/core/check.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/reduce.h>

namespace whorl::capi {

GivenConditions::GivenConditions(io::Conditioning conditioning, Device device)
    : conditioning_(std::move(conditioning)),
      device_(device),
      converter_(conditioning_.input_normalization, std::ssize(conditioning_.inputs), device) {}

void GivenConditions::set_inputs(const Array& array, bool masks) {
  require(!conditioning_.inputs.empty(), "The model was trained without input fields.");
  array.axes.require_shape(array.sizes, {.frame = array.sizes.frame.with_channels(std::ssize(conditioning_.inputs)),
                                         .frames = array.sizes.frames});
  require(array.sizes.frame.n > 0, "The inputs array has no samples.");
  inputs_ = converter_.read(array, masks).values;
}

void GivenConditions::require_for(Index steps, const Shape& fields) const {
  for (const io::Parameter& parameter : conditioning_.parameters)
    require(parameter.value.has_value(), "The model needs the parameter {}. Give it with whorl_set_parameter.",
            parameter.name);
  if (conditioning_.inputs.empty()) return;
  require(inputs_.defined(), "The model needs the input fields {}. Give them with whorl_set_inputs.",
          fmt::join(conditioning_.inputs, ", "));
  const Shape& given = inputs_.shape();
  require(given.space() == fields.space() && (given.n == 1 || given.n == fields.n),
          "whorl_set_inputs was given {} samples of {}, but these are {} of {}.", given.n, to_string(given.space()),
          fields.n, to_string(fields.space()));
  const Index frames = given.c / std::ssize(conditioning_.inputs);
  require(frames == 1 || frames >= steps, "whorl_set_inputs was given {} frames, but this call takes {} steps.", frames,
          steps);
}

nn::Conditions GivenConditions::at(Index step, const Shape& fields) const {
  require_for(step + 1, fields);
  nn::Conditions conditions;
  if (const Index channels = std::ssize(conditioning_.inputs); channels > 0) {
    const Tensor frame = nn::take_channels(inputs_, inputs_.shape().c == channels ? 0 : step * channels, channels);
    conditions.inputs = nn::expand(frame, fields.with_channels(channels));
  }
  std::vector<float> values;
  for (Index sample = 0; sample < fields.n; ++sample) {
    for (const io::Parameter& parameter : conditioning_.parameters)
      values.push_back(parameter.normalized(parameter.value.value_or(0)));
  }
  if (!values.empty())
    conditions.parameters =
        Tensor::from_values({.n = fields.n, .c = std::ssize(conditioning_.parameters)}, values, device_);
  return conditions;
}

}  // namespace whorl::capi
