// The state of a search, which search.json stores, and the table and figure that sum it up.
#pragma once

#include <whorl/workflows/search/halving.h>
#include <whorl/workflows/search/space.h>
#include <whorl/workflows/support/json.h>

#include <functional>

namespace whorl::workflows {

struct SearchState {
  /// Returns the contents of search.json.
  Json to_json() const;
  /// Restores the trials from the text of search.json, and refuses another identity. Errors name `file`.
  void continue_from(const std::string& text, const std::string& file);

  /// Returns what a trial has drawn, as in "batch 4, lr 0.0021".
  std::string values_of(Index trial) const;
  std::string ranking_table() const;
  /// Returns an SVG of each trial's error against its steps, and of the first rung's error against each numeric option.
  std::string plot() const;

  Words identity;                             ///< The lines that must stay the same for the search to be continued.
  std::function<Words()> version_1_identity;  ///< Returns the lines that format version 1 stored for this search.
  Space space;
  Halving halving;
};

}  // namespace whorl::workflows
