// What a search keeps in its folder, and tells at its end.
#pragma once

#include <whorl/workflows/search/halving.h>
#include <whorl/workflows/search/space.h>
#include <whorl/workflows/support/json.h>

namespace whorl::workflows {

struct SearchState {
  /// search.json
  Json to_json() const;
  /// Takes the trials of that text. Refuses a search with another identity. `file` names it in errors.
  void continue_from(const std::string& text, const std::string& file);

  /// "batch 4, lr 0.0021"
  std::string values_of(Index trial) const;
  std::string ranking_table() const;
  /// SVG: each trial's error against its steps, and the first rung's against each setting that is a number.
  std::string plot() const;

  Words identity;  ///< All that must stay the same for a search to go on.
  Space space;
  Halving halving;
};

}  // namespace whorl::workflows
