// Finding the arrays that say where a block's cells lie.
#pragma once

#include <whorl/io/select/block.h>

#include <unordered_map>

namespace whorl::io::detail {

/// Chooses the coordinates of the blocks whose first field is in one file. It reads no values.
class CoordinateFinder {
 public:
  /// `names` is `Selection::coordinates`. Both arguments must outlive the finder.
  CoordinateFinder(const Listing& file, const std::vector<std::string>& names);

  /// Sets `Block::coordinates`.
  void find(Block& block);

 private:
  using ByPath = std::map<std::string, const Array*>;

  const std::vector<std::string>& names_;
  ByPath all_;
  std::map<char, ByPath> named_;         // by the letter of the axis for which they are named
  std::map<std::string, ByPath> given_;  // by the name that the user gave
  std::map<std::pair<char, std::string>, std::vector<const Array*>> in_group_;
  std::unordered_map<const Array*, std::shared_ptr<const Array>> copies_;
};

/// Reads the first of each axis's candidates whose values rise or fall. `names` is `Selection::coordinates`, and any
/// that it lists must do so.
Coordinates read_coordinates(const Block& block, const std::vector<std::string>& names);

}  // namespace whorl::io::detail
