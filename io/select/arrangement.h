// Works out which samples a selection makes of some files, and in which order.
#pragma once

#include <whorl/io/select/block.h>

namespace whorl::io::detail {

struct Arrangement {
  std::vector<Block> blocks;
  std::vector<std::string> notes;  ///< Sentences on what was passed over, reordered, cut short or assumed.

  /// Fills in the selection's fields and axes if they are empty.
  static Arrangement of(std::vector<Listing> files, Selection& selection);
};

}  // namespace whorl::io::detail
