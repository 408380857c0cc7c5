#pragma once

#include <cstddef>
#include <string>

namespace whorl::io {

/// Where a store listens: a Unix socket, or a host and a port.
struct StoreAddress {
  /// What the system's socket address has room for.
  static constexpr std::size_t longest_path = 107;

  std::string path;
  std::string host;
  int port = 0;

  /// "unix://PATH", "HOST:PORT", or only "PORT", which is on the loopback interface.
  static StoreAddress parse(const std::string& text);

  bool is_unix() const { return !path.empty(); }
  /// As SmartRedis wants it in SSDB.
  std::string text() const;
};

}  // namespace whorl::io
