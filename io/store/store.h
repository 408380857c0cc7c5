// A tensor store that SmartRedis clients can use in place of RedisAI.
#pragma once

#include <whorl/io/store/tensor_map.h>

namespace whorl::io {

namespace detail {
class Server;
}

/// A tensor map that a background thread serves to other processes, so clients are answered however busy the owner is.
class Store : public TensorMap {
 public:
  /// `listen` is as StoreAddress::parse takes it, and port 0 is any free one. If it is empty, the store makes a Unix
  /// socket in a temporary folder. Only this user may connect to a Unix socket. Child processes inherit no socket.
  explicit Store(const std::string& listen = "", const StoreLimits& limits = {});
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  /// Returns the value for a client's environment variable SSDB.
  const std::string& address() const;

  /// Returns a warning to show if other users can connect, as they can over TCP, and otherwise an empty string.
  const std::string& warning() const;

  /// Returns the number of connected clients.
  Index clients() const;

 private:
  std::unique_ptr<detail::Server> server_;
};

}  // namespace whorl::io
