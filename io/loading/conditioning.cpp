#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>

#include <cmath>

namespace whorl::io {

float Parameter::normalized(double number) const {
  if (lowest == highest) return 0;  // Training could not learn what another value does.
  const auto spread = [this](double x) {
    if (lowest <= 0 || highest < 2 * lowest) return x / 2 - lowest / 2;
    return x < lowest ? x / lowest - 1 : std::log(x / lowest);
  };
  return static_cast<float>(std::clamp(2 * spread(number) / spread(highest) - 1, -1e30, 1e30));
}

Conditioning Conditioning::of(const Dataset& data, const std::vector<std::string>& parameters,
                              const std::vector<std::string>& input_fields) {
  Conditioning conditioning{.input_fields = input_fields};
  for (const std::string& name : parameters) {
    require(std::ranges::count(parameters, name) == 1, "{} names {} twice.", "parameters"_option, name);
    const std::vector<double> values = detail::parameter_values(data, name);
    const auto [lowest, highest] = std::ranges::minmax(values);
    conditioning.parameters.push_back(
        {.name = name, .lowest = lowest, .highest = highest, .trained = {lowest, highest}});
  }
  if (input_fields.empty()) return conditioning;
  const Dataset inputs = detail::fields_beside(data, input_fields);
  conditioning.inputs = inputs.channels();
  conditioning.input_normalization =
      Normalization::standard(measure(inputs, {.most_samples = samples_worth_measuring(inputs)}));
  return conditioning;
}

std::vector<std::string> Conditioning::parameter_names() const {
  std::vector<std::string> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &Parameter::name);
  return names;
}

void Conditioning::set(const std::string& name, double value) {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  require(!parameters.empty(), "The model was trained without parameters, so it cannot be given {}.", name);
  require(found != parameters.end(), "The model has no parameter {}, only {}.", name,
          fmt::join(parameter_names(), ", "));
  require(std::isfinite(value), "The parameter {} must be a finite number, not {}.", name, value);
  found->value = value;
}

}  // namespace whorl::io
