// The model and the batch that a benchmark runs.
#pragma once

#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

struct Workload {
  std::string model = "cae";
  std::optional<double> ratio;  ///< The compression ratio of a cae. Default: 16.
  std::string periodic;         ///< The letters of the periodic axes. The last space axis is x.
  std::vector<Index> shape;     ///< N, C, and then one to three space sizes.

  /// Returns the table of these options, which refers to this object.
  OptionGroup options();
  /// Returns `shape` as a Shape, or throws an InputError.
  Shape batch_shape() const;
};

}  // namespace whorl::workflows
