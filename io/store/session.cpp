#include <whorl/core/check.h>
#include <whorl/io/store/session.h>
#include <xxhash.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace whorl::io::detail {
namespace {

/// The most unconfirmed tensors that are remembered for clients that have disconnected.
constexpr std::ptrdiff_t most_remembered = 1024;

std::string in_capitals(std::string_view word) {
  std::string capitals = printable(word);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  return capitals;
}

std::string bulk(std::string_view word) { return fmt::format("${}\r\n{}\r\n", word.size(), word); }

Index size_in(std::string_view word) {
  Index size = 0;
  const auto [stop, error] = std::from_chars(word.begin(), word.end(), size);
  require(error == std::errc() && stop == word.end(), "A size must be a whole number, not '{}'.", printable(word));
  return size;
}

/// Hashes a tensor's type, shape and bytes. Of a larger tensor only 1 MiB is sampled, so that no client has to wait.
std::uint64_t fingerprint_of(const WireTensor& tensor) {
  constexpr std::size_t piece = 4096;
  constexpr std::size_t pieces = 256;
  const std::string_view bytes = tensor.bytes;
  std::uint64_t hash = 0;
  const auto add = [&](std::string_view part) { hash = XXH3_64bits_withSeed(part.data(), part.size(), hash); };
  add(tensor.describe());
  for (std::size_t at = 0; at < bytes.size(); at += std::max(piece, bytes.size() / pieces))
    add(bytes.substr(at, piece));
  return hash;
}

}  // namespace

Reply Reply::error(std::string_view message) { return {fmt::format("-{}\r\n", message)}; }

Session::~Session() {
  if (!awaits_confirmation_) return;
  for (Unconfirmed& tensor : unconfirmed_) {
    if (tensor.sender == this) tensor.sender = nullptr;
  }
  if (std::ranges::count(unconfirmed_, nullptr, &Unconfirmed::sender) > most_remembered)
    unconfirmed_.erase(std::ranges::find(unconfirmed_, nullptr, &Unconfirmed::sender));
}

std::optional<Reply> Session::answer(std::string_view& input) {
  std::optional<RequestParser::Request> request = parser_.next(input);
  if (!request) return std::nullopt;
  confirm();
  ++requests_;
  if (!request->error.empty()) return Reply::error(request->error);
  try {
    return execute(request->words);
  } catch (const OutOfMemory& error) {
    return Reply::error(fmt::format("OOM {}", error.what()));
  } catch (const Error& error) {
    return Reply::error(fmt::format("ERR {}", error.what()));
  }
}

void Session::confirm() {
  if (std::exchange(awaits_confirmation_, false))
    unconfirmed_.remove_if([&](const Unconfirmed& tensor) { return tensor.sender == this; });
}

Reply Session::execute(Words& words) {
  const std::string command = in_capitals(words[0]);
  if (command == "AI.TENSORSET") return set(words);
  if (command == "AI.TENSORGET") return get(words);
  if (command == "EXISTS" || command == "DEL") return count(words, command == "DEL");
  require(command == "PING", "unknown command '{}'. This store has PING, AI.TENSORSET, AI.TENSORGET, EXISTS and DEL.",
          printable(words[0]));
  require(words.size() == 1, "PING takes nothing more.");
  return {"+PONG\r\n"};
}

Reply Session::set(Words& words) {
  require(words.size() >= 6 && in_capitals(words[words.size() - 2]) == "BLOB",
          "The form is AI.TENSORSET key TYPE size... BLOB bytes.");
  const std::string& key = words[1];
  const auto type = type_named(in_capitals(words[2]));
  if (!type) {
    fail<InputError>("The type must be FLOAT, DOUBLE, INT8, INT16, INT32, INT64, UINT8 or UINT16, not '{}'.",
                     printable(words[2]));
  }
  WireTensor tensor{.type = *type, .bytes = std::move(words.back())};
  std::transform(words.begin() + 3, words.end() - 2, std::back_inserter(tensor.shape), size_in);

  const std::uint64_t fingerprint = fingerprint_of(tensor);
  const auto has_key = [&](const Unconfirmed& earlier) { return earlier.key == key; };
  const auto earlier = std::ranges::find_if(unconfirmed_, has_key);
  // A new client starts with PING. One that has only connected again does not.
  const bool is_repeat = requests_ == 1 && earlier != unconfirmed_.end() && earlier->fingerprint == fingerprint;
  if (!is_repeat) tensor_map_.put(key, std::move(tensor));
  unconfirmed_.remove_if(has_key);
  unconfirmed_.push_back({this, key, fingerprint});
  awaits_confirmation_ = true;
  return {"+OK\r\n"};
}

Reply Session::get(const Words& words) const {
  const std::string form = words.size() == 4 ? in_capitals(words[2]) + " " + in_capitals(words[3]) : "";
  require(form == "META BLOB" || form == "BLOB META", "The form is AI.TENSORGET key META BLOB.");
  TensorMap::Held tensor = tensor_map_.get(words[1]);
  require(tensor != nullptr, "There is no tensor under the key '{}'.", printable(words[1]));
  std::string text = fmt::format("*6\r\n{}{}{}*{}\r\n", bulk("dtype"), bulk(name_of(tensor->type)), bulk("shape"),
                                 tensor->shape.size());
  for (const Index size : tensor->shape) text += fmt::format(":{}\r\n", size);
  text += fmt::format("{}${}\r\n", bulk("blob"), tensor->bytes.size());
  return {std::move(text), std::move(tensor)};
}

Reply Session::count(const Words& words, bool deletes) {
  require(words.size() > 1, "{} takes one key or more.", in_capitals(words[0]));
  Index found = 0;
  for (const std::string& key : std::span(words).subspan(1)) {
    if (deletes ? tensor_map_.take(key) : tensor_map_.get(key)) ++found;
    // Whoever deletes a tensor and then sets it means to.
    if (deletes) unconfirmed_.remove_if([&](const Unconfirmed& tensor) { return tensor.key == key; });
  }
  return {fmt::format(":{}\r\n", found)};
}

}  // namespace whorl::io::detail
