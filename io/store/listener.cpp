#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/store/address.h>
#include <whorl/io/store/listener.h>
#include <whorl/io/support/checksum.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <memory>

namespace whorl::io::detail {
namespace {

namespace fs = std::filesystem;

constexpr int socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

[[noreturn]] void fail_by_errno(const std::string& address) {
  const int cause = errno;
  fail<InputError>("Cannot listen on {}: {}.", address, std::strerror(cause));
}

void check(int result, const std::string& address) {
  if (result < 0) fail_by_errno(address);
}

int open_socket(int family, const std::string& address) {
  const int descriptor = socket(family, SOCK_STREAM | socket_flags, 0);
  if (descriptor < 0) fail_by_errno(address);
  return descriptor;
}

void enable(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

/// A store that was killed leaves its socket's file behind.
void remove_if_stale(const std::string& path, const sockaddr_un& name) {
  std::error_code unknown;
  const fs::file_status status = fs::symlink_status(path, unknown);
  if (!fs::exists(status)) return;
  require(fs::is_socket(status), "{} exists and is not a socket. Choose another path.", path);
  const int probe = open_socket(AF_UNIX, path);
  const bool is_stale =
      connect(probe, reinterpret_cast<const sockaddr*>(&name), sizeof name) < 0 && errno == ECONNREFUSED;
  close(probe);
  require(is_stale, "Another program is listening on {}. Stop it, or choose another path.", path);
  fs::remove(path, unknown);
}

StoreAddress address_of(int socket) {
  sockaddr_storage name{};
  socklen_t length = sizeof name;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  auto* generic = reinterpret_cast<sockaddr*>(&name);
  if (getsockname(socket, generic, &length) != 0 || getnameinfo(generic, length, host.data(), host.size(), port.data(),
                                                                port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    fail("The system does not say which port the store has.");
  return {.host = host.data(), .port = std::stoi(port.data())};
}

std::string host_name() {
  std::array<char, NI_MAXHOST> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// Removes the folders of this user's stores that were killed. A store locks its folder before it makes its socket.
void remove_dead_folders(const fs::path& parent, const std::string& prefix, const std::string& socket_name) {
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator(parent, ignored)) {
    if (!folder.filename().native().starts_with(prefix)) continue;
    const bool is_set_up =
        fs::is_socket(folder / socket_name, ignored) ||
        fs::last_write_time(folder, ignored) < fs::file_time_type::clock::now() - std::chrono::hours(1);
    const Descriptor lock(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    struct stat status{};
    if (!is_set_up || fstat(*lock, &status) != 0 || status.st_uid != geteuid() || flock(*lock, LOCK_EX | LOCK_NB) != 0)
      continue;
    unlinkat(*lock, socket_name.c_str(), 0);
    rmdir(folder.c_str());
  }
}

}  // namespace

Listener::Listener(const std::string& listen) {
  try {
    if (listen.empty()) {
      open_in_private_folder();
    } else if (const StoreAddress address = StoreAddress::parse(listen); address.is_unix()) {
      open_unix(address.path);
    } else {
      open_tcp(address.host, address.port);
    }
    check(::listen(descriptor_, SOMAXCONN), address_);
  } catch (...) {
    close();
    throw;
  }
}

int Listener::accept() const {
  const int client = accept4(descriptor_, nullptr, nullptr, socket_flags);
  if (client >= 0 && is_tcp_) {
    enable(client, IPPROTO_TCP, TCP_NODELAY);
    enable(client, SOL_SOCKET, SO_KEEPALIVE);  // a node that has died must not keep its place
  }
  return client;
}

/// A batch system's TMPDIR is often too deep for a socket's path. It may also hold characters that SmartRedis refuses
/// in an address, as the brackets of a PBS job array.
void Listener::open_in_private_folder() {
  const std::string name = "store";
  // The prefix is this host's, since another host that shares the parent folder may not see the lock.
  const std::string prefix = fmt::format("whorl-{:.6}-", Checksum().add(host_name()).hex());
  std::error_code unknown;
  for (const fs::path& parent : {fs::temp_directory_path(unknown), fs::path("/tmp")}) {
    std::string folder = parent / (prefix + "XXXXXX");
    if (!parent.is_absolute() || folder.size() + 1 + name.size() > StoreAddress::longest_path) continue;
    const auto is_allowed = [](unsigned char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("./_-").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    if (!std::ranges::all_of(folder, is_allowed)) continue;
    remove_dead_folders(parent, prefix, name);
    if (mkdtemp(folder.data()) == nullptr) continue;
    folder_ = folder;
    folder_on_signal_.emplace(folder_);
    folder_lock_ = Descriptor(folder_, O_RDONLY | O_DIRECTORY);
    flock(*folder_lock_, LOCK_EX);
    open_unix(folder_ / name);
    return;
  }
  fail("Cannot make a folder for the store's socket in TMPDIR or /tmp. Give {} unix://PATH.", "listen"_option);
}

void Listener::open_unix(const std::string& path) {
  sockaddr_un name{.sun_family = AF_UNIX};
  path.copy(name.sun_path, StoreAddress::longest_path);
  remove_if_stale(path, name);
  descriptor_ = open_socket(AF_UNIX, path);
  check(bind(descriptor_, reinterpret_cast<const sockaddr*>(&name), sizeof name), path);
  file_ = fs::absolute(path);
  file_on_signal_.emplace(file_);
  check(chmod(path.c_str(), S_IRUSR | S_IWUSR), path);  // nobody can connect before listen
  address_ = StoreAddress{.path = file_.native().size() <= StoreAddress::longest_path ? file_.string() : path}.text();
}

void Listener::open_tcp(const std::string& host, int port) {
  const std::string asked = StoreAddress{.host = host, .port = port}.text();
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (status != 0 || found == nullptr) fail<InputError>("Cannot listen on {}: {}.", asked, gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (addrinfo* other = found; other != nullptr && found->ai_family != AF_INET; other = other->ai_next) {
    if (other->ai_family == AF_INET) found = other;  // which clients try first
  }

  is_tcp_ = true;
  descriptor_ = open_socket(found->ai_family, asked);
  enable(descriptor_, SOL_SOCKET, SO_REUSEADDR);
  check(bind(descriptor_, found->ai_addr, found->ai_addrlen), asked);

  StoreAddress bound = address_of(descriptor_);
  const bool is_loopback = bound.host.starts_with("127.") || bound.host == "::1";
  if (bound.host == "0.0.0.0" || bound.host == "::") bound.host = host_name();
  address_ = bound.text();
  warning_ = fmt::format(
      "Warning: the store's protocol has no authentication or encryption. {} can read, replace and delete its tensors.",
      is_loopback ? "Any user of this machine" : "Whoever can reach " + address_);
}

void Listener::close() const {
  std::error_code ignored;
  if (!file_.empty()) fs::remove(file_, ignored);
  if (!folder_.empty()) fs::remove(folder_, ignored);
  if (descriptor_ >= 0) ::close(descriptor_);
}

}  // namespace whorl::io::detail
