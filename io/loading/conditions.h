// Reads the parameters and the input fields that go with each sample.
#pragma once

#include <whorl/io/loading/conditioning.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// Returns a parameter's value in each sample. Throws an InputError that names it if it is missing, misshapen or not
/// finite.
std::vector<double> parameter_values(const Dataset& data, const std::string& name);
/// Does the same, unless the parameter has a value of its own.
std::vector<double> parameter_values(const Dataset& data, const Parameter& parameter);

/// Returns the same samples with other fields, each of which may lack the axes that count samples.
Dataset fields_beside(const Dataset& data, const std::vector<std::string>& fields);

class Conditions {
 public:
  /// Throws an InputError unless the data holds all that `conditioning` has no value for.
  Conditions(const Dataset& data, Conditioning conditioning);

  const Conditioning& conditioning() const { return conditioning_; }

  /// Returns one parameter's physical value in each sample.
  const std::vector<double>& values_of(std::size_t parameter) const { return values_[parameter]; }
  /// Returns a sample's parameters, as the model sees them.
  std::vector<float> normalized_parameters(Index sample) const;

  /// Returns the input fields, if there are any.
  const std::optional<Dataset>& inputs() const { return inputs_; }

  /// Returns the name of a condition that is not the same in two samples, or "".
  std::string difference(Index sample, Index other) const;

  /// Returns a hash of all their values, or "" if there are none.
  std::string fingerprint() const;

 private:
  Conditioning conditioning_;
  std::vector<std::vector<double>> values_;
  std::optional<Dataset> inputs_;
};

}  // namespace whorl::io::detail
