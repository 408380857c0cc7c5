// A model's errors as `evaluate` gives them, and their table.
#pragma once

#include <whorl/workflows/report/evaluate.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {

/// The model's errors at the top level, and whatever its task adds, such as the baselines' errors.
struct Scores {
  Json json;

  /// Returns the model's errors, without their text and JSON.
  EvaluateResult summary() const;
  /// Returns a table of the model's errors, with a row for each channel.
  std::string table() const;
  /// Returns a further row of that table, for the baseline of this name.
  std::string row(const std::string& baseline) const;
};

}  // namespace whorl::workflows
