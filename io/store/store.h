// A tensor store that SmartRedis clients can use in place of RedisAI. docs/coupling.md has the protocol.
#pragma once

#include <whorl/io/store/tensor_map.h>

namespace whorl::io {

namespace detail {
class Server;
}

/// A tensor map that a thread of its own serves to other processes. They are answered however busy the owner is.
class Store : public TensorMap {
 public:
  /// `listen` is as StoreAddress::parse takes it, and port 0 is any free one. If it is empty, the store makes a Unix
  /// socket in a temporary folder. Only this user may connect to a Unix socket. Child processes inherit none.
  explicit Store(const std::string& listen = "", const StoreLimits& limits = {});
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  /// The value for a client's SSDB.
  const std::string& address() const;

  /// For the user to see, if others can connect, as they can over TCP. Otherwise it is empty.
  const std::string& warning() const;

  /// How many clients are connected.
  Index clients() const;

 private:
  std::unique_ptr<detail::Server> server_;
};

}  // namespace whorl::io
