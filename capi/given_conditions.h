// The parameters and the input fields that a caller has set for a model.
#pragma once

#include <whorl/capi/converter.h>
#include <whorl/nn/models/conditions.h>

namespace whorl::capi {

class GivenConditions {
 public:
  GivenConditions(io::Conditioning conditioning, Device device);

  void set_parameter(const std::string& name, double value) { conditioning_.set(name, value); }
  void set_inputs(const Array& array, bool masks);

  /// Refuses a call of so many steps on these fields, unless all conditions are set and fit it.
  void require_for(Index steps, const Shape& fields) const;
  nn::Conditions at(Index step, const Shape& fields) const;

 private:
  io::Conditioning conditioning_;
  Device device_;
  Converter converter_;
  Tensor inputs_;  // the frames side by side in the channels
};

}  // namespace whorl::capi
