// What a model is told beside its input: parameters such as a Reynolds number, and fields such as a forcing.
#pragma once

#include <whorl/io/select/normalization.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whorl::io {

class Dataset;

/// A number for each file, trajectory or sample, from a data set or an attribute of this name.
struct Parameter {
  std::string name;
  double lowest = 0;  ///< The range that sets the scale: that of the first training.
  double highest = 0;
  std::pair<double, double> trained;  ///< The range in the latest training data.
  std::optional<double> value;        ///< If set, it takes the place of the data's. A model's file does not hold it.

  /// Returns the number as a model sees it, with the range going from -1 to 1. A positive range that spans a factor of
  /// two is spread by its logarithm, which goes on as a line below it.
  float normalized(double number) const;

  bool operator==(const Parameter&) const = default;
};

/// The conditions follow a model's other input channels: first the input fields, and then a channel for each parameter,
/// which has the same value in every cell.
struct Conditioning {
  std::vector<Parameter> parameters;
  std::vector<std::string> input_fields;  ///< Arrays beside the data's fields, which need not vary in time.
  std::vector<std::string> inputs;        ///< The names of their channels.
  Normalization input_normalization;

  /// Returns the conditioning on these names, with its ranges and scales measured on `data`.
  static Conditioning of(const Dataset& data, const std::vector<std::string>& parameters,
                         const std::vector<std::string>& input_fields = {});

  Index channels() const { return std::ssize(inputs) + std::ssize(parameters); }
  std::vector<std::string> parameter_names() const;

  /// Sets a parameter's `value`. Throws an InputError for an unknown name, or a number that is not finite.
  void set(const std::string& name, double value);

  bool operator==(const Conditioning&) const = default;
};

}  // namespace whorl::io
