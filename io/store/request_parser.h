// An incremental parser of RESP2, the Redis protocol.
#pragma once

#include <whorl/io/store/tensor_map.h>

namespace whorl::io::detail {

/// Cuts a client's bytes into requests, which in RESP2 are arrays of bulk strings. The bytes may come in any pieces.
class RequestParser {
 public:
  static constexpr std::size_t most_words = 256;
  /// Only a request's last word, which is a tensor's bytes, may be longer.
  static constexpr std::size_t longest_word = 1024;

  struct Request {
    std::vector<std::string> words;
    std::string error;  ///< The reply to a refused request, whose remaining bytes are then skipped.
  };

  /// A long word counts against the tensor map's memory only as its bytes arrive, so a client cannot take memory from
  /// others just by announcing a length.
  explicit RequestParser(const TensorMap& tensor_map) : tensor_map_(tensor_map), reservation_(tensor_map.memory()) {}

  /// Consumes input up to the end of one request, or to the point where it is refused.
  std::optional<Request> next(std::string_view& input);

  bool is_between_requests() const { return expects_ == Expects::count && line_.empty(); }
  /// Whether the parser has met bytes that are not RESP2, after which it cannot find the next request.
  bool is_lost() const { return expects_ == Expects::nothing; }

 private:
  enum class Expects : std::uint8_t { count, length, word, end_of_word, nothing };

  std::optional<Request> read_line(std::string_view& input);
  std::optional<Request> begin_request(std::size_t words);
  std::optional<Request> begin_word(std::size_t length);
  std::optional<Request> read_word(std::string_view& input);
  std::optional<Request> end_word();
  std::optional<Request> refuse(std::string error);
  Request give_up(std::string_view expected);

  const TensorMap& tensor_map_;
  Reservation reservation_;
  Expects expects_ = Expects::count;
  std::string line_;
  std::vector<std::string> words_;
  std::size_t words_left_ = 0;
  std::size_t bytes_left_ = 0;
  bool is_long_ = false;
  bool is_refused_ = false;
};

}  // namespace whorl::io::detail
