#pragma once

#include <whorl/io/store/store.h>
#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

/// The flags of a command that holds a tensor store. What is not set has the store's own default.
struct StoreSettings {
  std::string listen;
  std::optional<double> max_tensor;
  std::optional<double> max_memory;
  std::optional<Index> max_connections;

  std::vector<Option> options();

  /// Warns on standard error if other users can reach it.
  std::unique_ptr<io::Store> open() const;
};

}  // namespace whorl::workflows
