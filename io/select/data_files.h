// Tells the files of a folder that hold samples from the restarts, statistics, meshes and logs beside them.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

struct DataFiles {
  std::vector<Listing> kept;             ///< Never empty.
  std::vector<std::string> passed_over;  ///< Apart from those that only hold parts of other files' arrays.

  /// A file that `Selection::paths` names itself is never passed over. Throws the defect of a file that is kept.
  static DataFiles of(std::vector<Listing> files, const Selection& selection);
};

/// Returns text such as "a, b, c and 4 more".
std::string list_some(const std::vector<std::string>& items, std::size_t most, std::string_view separator = ", ");

}  // namespace whorl::io::detail
