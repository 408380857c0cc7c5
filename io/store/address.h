// The address of a tensor store.
#pragma once

#include <cstddef>
#include <string>

namespace whorl::io {

/// Where a store listens: a Unix socket, or a host and a port.
struct StoreAddress {
  /// The longest path that fits in a Unix socket's address.
  static constexpr std::size_t longest_path = 107;

  std::string path;
  std::string host;
  int port = 0;

  /// Parses "unix://PATH", "HOST:PORT", or only "PORT", which is on the loopback interface.
  static StoreAddress parse(const std::string& text);

  bool is_unix() const { return !path.empty(); }
  /// Returns the address as SmartRedis expects it in the environment variable SSDB.
  std::string text() const;
};

}  // namespace whorl::io
