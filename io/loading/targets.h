// The numbers that a regression predicts.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// Reads each sample's targets from its own file, in the data sets of these names that lie nearest to its fields.
class Targets {
 public:
  Targets(const Dataset& data, const std::vector<std::string>& data_sets);

  /// Returns a name for each number, such as "drag" or "force[0]".
  const std::vector<std::string>& names() const { return names_; }
  std::span<const double> of(Index sample) const { return rows_[sample]; }

 private:
  std::vector<std::string> names_;
  std::vector<std::vector<double>> rows_;
};

}  // namespace whorl::io::detail
