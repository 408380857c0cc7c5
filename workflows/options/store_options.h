// The options of the tensor store, to which running solvers send their fields.
#pragma once

#include <whorl/core/shape.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whorl::io {
class Store;
}

namespace whorl::workflows {

struct Option;

struct StoreSettings {
  std::string listen;                    ///< "unix://PATH", "PORT" or "HOST:PORT". Default: a new Unix socket.
  std::optional<double> max_tensor;      ///< The largest tensor that is accepted, in MiB.
  std::optional<double> max_memory;      ///< The limit on all stored tensors together, in MiB.
  std::optional<Index> max_connections;  ///< The limit on clients at a time.

  /// Returns the table of these options, which refers to this object.
  std::vector<Option> options();

  /// Starts a store. Calls `warn` if other users can reach it.
  std::unique_ptr<io::Store> open(const std::function<void(const std::string&)>& warn) const;
};

}  // namespace whorl::workflows
