#pragma once

#include <whorl/apps/whorl/flag.h>
#include <whorl/io/store/store.h>

namespace whorl::app {

/// The flags of a command that holds a tensor store. What is not set has the store's own default.
struct StoreFlags {
  std::string listen;
  std::optional<double> max_tensor;
  std::optional<double> max_memory;
  std::optional<Index> max_connections;

  std::vector<Flag> flags();

  /// Warns on standard error if other machines can reach it.
  std::unique_ptr<io::Store> open() const;
};

}  // namespace whorl::app
