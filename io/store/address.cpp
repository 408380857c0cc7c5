#include <whorl/core/check.h>
#include <whorl/io/store/address.h>

#include <charconv>
#include <cstdint>

namespace whorl::io {
namespace {

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

StoreAddress StoreAddress::parse(const std::string& text) {
  std::string_view rest = text;
  if (remove_prefix(rest, "unix://") && !rest.empty()) {
    require(rest.size() <= longest_path,
            "The path of a Unix socket holds at most {} bytes, and {} has {}. Choose a shorter one, as in /tmp, or a "
            "relative one.",
            longest_path, rest, rest.size());
    return {.path = std::string(rest)};
  }
  remove_prefix(rest, "tcp://");
  const std::size_t colon = rest.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : rest.substr(0, colon);
  if (host.ends_with(']') && remove_prefix(host, "[")) host.remove_suffix(1);
  const std::string_view digits = colon == std::string_view::npos ? rest : rest.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), port);
  require(error == std::errc() && stop == digits.end() && host.find_first_of(",/ ") == std::string_view::npos,
          "'{}' is not the address of a store. Give unix://PATH, HOST:PORT, or a port of this machine up to 65535.",
          text);
  return {.host = host.empty() ? "127.0.0.1" : std::string(host), .port = port};
}

std::string StoreAddress::text() const {
  if (is_unix()) return "unix://" + path;
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace whorl::io
