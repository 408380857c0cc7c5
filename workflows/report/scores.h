// A model's errors as `evaluate` gives them, and their table.
#pragma once

#include <whorl/workflows/report/evaluate.h>
#include <whorl/workflows/support/error_json.h>
#include <whorl/workflows/support/words.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {

/// The model's errors at the top level, and whatever its task adds, such as the baselines' errors.
struct Scores {
  Json json;

  /// Returns the model's errors, without their text and JSON.
  EvaluateResult summary() const;
  /// Returns a table of the model's errors, with a row for each channel and then one for each of these baselines.
  std::string table(const Words& baselines = {}) const;
};

}  // namespace whorl::workflows
