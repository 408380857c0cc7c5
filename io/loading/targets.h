// The numbers that go with each sample: those that a regression predicts, and parameters.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// Reads each sample's targets from its own file, in the data sets of these names that lie nearest to its fields.
class Targets {
 public:
  /// A parameter is one number, which may also be an attribute, and may stand for a whole file.
  enum class Use : std::uint8_t { targets, parameters };

  Targets(const Dataset& data, const std::vector<std::string>& data_sets, Use use = Use::targets);

  /// Returns a name for each number, such as "drag" or "force[0]".
  const std::vector<std::string>& names() const { return names_; }
  std::span<const double> of(Index sample) const { return rows_[sample]; }

 private:
  void read(const Dataset& data, const std::string& name, Use use);

  std::vector<std::string> names_;
  std::vector<std::vector<double>> rows_;
};

}  // namespace whorl::io::detail
