#pragma once

#include <filesystem>
#include <string>

namespace whorl::io::detail {

/// A listening socket that child processes do not inherit. It takes its file away with it.
class Listener {
 public:
  /// As Store takes it.
  explicit Listener(const std::string& listen);
  ~Listener() { close(); }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  int descriptor() const { return descriptor_; }
  /// For clients.
  const std::string& address() const { return address_; }
  const std::string& warning() const { return warning_; }

  /// A waiting client's socket, or -1 with errno set. It never blocks.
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
  bool is_tcp_ = false;
};

}  // namespace whorl::io::detail
