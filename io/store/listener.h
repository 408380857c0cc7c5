// The socket on which a tensor store accepts clients.
#pragma once

#include <whorl/io/support/descriptor.h>
#include <whorl/io/support/interruption.h>

#include <filesystem>
#include <optional>
#include <string>

namespace whorl::io::detail {

/// A listening socket that child processes do not inherit. The destructor or a signal removes a Unix socket's file.
class Listener {
 public:
  /// `listen` is as in the constructor of Store.
  explicit Listener(const std::string& listen);
  ~Listener() { close(); }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  int descriptor() const { return descriptor_; }
  /// Returns the address to which clients connect.
  const std::string& address() const { return address_; }
  const std::string& warning() const { return warning_; }

  /// Returns a waiting client's socket, or -1 with errno set. Never blocks.
  int accept() const;

 private:
  void open_in_private_folder();
  void open_unix(const std::string& path);
  void open_tcp(const std::string& host, int port);
  void close() const;

  int descriptor_ = -1;
  std::string address_;
  std::string warning_;
  std::filesystem::path file_;
  std::filesystem::path folder_;
  Descriptor folder_lock_;
  std::optional<RemovedOnSignal> file_on_signal_;
  std::optional<RemovedOnSignal> folder_on_signal_;
  bool is_tcp_ = false;
};

}  // namespace whorl::io::detail
