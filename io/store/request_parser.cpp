#include <fmt/format.h>
#include <whorl/io/store/request_parser.h>

#include <algorithm>
#include <charconv>

namespace whorl::io::detail {
namespace {

constexpr std::size_t longest_line = 23;  // a sign, 20 digits and the line's end
constexpr std::string_view line_end = "\r\n";

/// Of "*3\r\n" or "$5\r\n".
std::optional<std::size_t> number_in(std::string_view line) {
  std::size_t number = 0;
  const auto [stop, error] = std::from_chars(line.begin() + 1, line.end(), number);
  return error == std::errc() && std::string_view(stop, line.end()) == line_end ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<RequestParser::Request> RequestParser::next(std::string_view& input) {
  if (is_lost()) input = {};
  while (!input.empty()) {
    if (auto request = expects_ == Expects::word ? read_word(input) : read_line(input)) return request;
  }
  return std::nullopt;
}

std::optional<RequestParser::Request> RequestParser::read_line(std::string_view& input) {
  line_ += input.front();
  input.remove_prefix(1);
  if (expects_ == Expects::end_of_word) {
    if (!line_end.starts_with(line_)) return give_up("the end of a line after a string of the announced length");
    return line_ == line_end ? end_word() : std::nullopt;
  }
  const bool is_count = expects_ == Expects::count;
  const std::string_view expected = is_count ? "* and a number of strings" : "$ and the length of a string";
  if (line_.front() != (is_count ? '*' : '$') || line_.size() > longest_line) return give_up(expected);
  if (line_.back() != '\n') return std::nullopt;
  const std::optional<std::size_t> number = number_in(line_);
  if (!number) return give_up(expected);
  line_.clear();
  return is_count ? begin_request(*number) : begin_word(*number);
}

std::optional<RequestParser::Request> RequestParser::begin_request(std::size_t words) {
  is_refused_ = false;
  if (words == 0) return refuse("ERR The request is empty.");
  words_left_ = words;
  expects_ = Expects::length;
  if (words > most_words) return refuse(fmt::format("ERR A request has at most {} words, not {}.", most_words, words));
  return std::nullopt;
}

std::optional<RequestParser::Request> RequestParser::begin_word(std::size_t length) {
  bytes_left_ = length;
  expects_ = Expects::word;
  is_long_ = length > longest_word;
  if (is_refused_) return std::nullopt;
  if (is_long_ && words_left_ > 1)
    return refuse(fmt::format("ERR A key or word has at most {} bytes, not {}.", longest_word, length));
  if (is_long_ && length > tensor_map_.limits().tensor_bytes) return refuse("ERR " + tensor_map_.too_large(length));
  try {
    words_.emplace_back().reserve(length);  // address space only, until the bytes come
  } catch (const std::exception&) {
    return refuse(fmt::format("OOM The system does not grant the store {} bytes.", length));
  }
  return std::nullopt;
}

std::optional<RequestParser::Request> RequestParser::read_word(std::string_view& input) {
  const std::string_view piece = input.substr(0, bytes_left_);
  input.remove_prefix(piece.size());
  bytes_left_ -= piece.size();
  if (bytes_left_ == 0) expects_ = Expects::end_of_word;
  if (is_refused_) return std::nullopt;
  if (is_long_ && !reservation_.grow(piece.size())) return refuse("OOM " + tensor_map_.full());
  words_.back() += piece;
  return std::nullopt;
}

std::optional<RequestParser::Request> RequestParser::end_word() {
  line_.clear();
  expects_ = --words_left_ > 0 ? Expects::length : Expects::count;
  if (words_left_ > 0 || is_refused_) return std::nullopt;
  reservation_.release();  // the tensor map counts it from here on
  return Request{.words = std::exchange(words_, {})};
}

std::optional<RequestParser::Request> RequestParser::refuse(std::string error) {
  is_refused_ = true;
  words_.clear();
  reservation_.release();
  return Request{.error = std::move(error)};
}

RequestParser::Request RequestParser::give_up(std::string_view expected) {
  expects_ = Expects::nothing;
  words_.clear();
  reservation_.release();
  return {.error = fmt::format("ERR Protocol error: expected {}, not '{}'.", expected, printable(line_))};
}

}  // namespace whorl::io::detail
