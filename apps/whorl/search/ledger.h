// What a search keeps in its folder, and tells at its end.
#pragma once

#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/search/halving.h>
#include <whorl/apps/whorl/search/space.h>

namespace whorl::app {

struct Ledger {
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

}  // namespace whorl::app
