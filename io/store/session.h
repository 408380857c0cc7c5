// Executes one client's RedisAI commands on a tensor map.
#pragma once

#include <whorl/io/store/request_parser.h>

#include <list>

namespace whorl::io::detail {

struct Reply {
  std::string text;
  TensorMap::Held blob;  ///< Optional: a tensor whose bytes are sent after `text`, followed by CRLF.

  static Reply error(std::string_view message);
};

/// SmartRedis gives up on a reply after 250 ms, connects again and repeats the command. If the owner has taken the
/// tensor by then, storing it again would pass it off as a new one. So the store remembers the tensors whose senders
/// are not known to have read their reply.
struct Unconfirmed {
  const void* sender = nullptr;  ///< The sending session, or null once that client has disconnected.
  std::string key;
  std::uint64_t fingerprint = 0;
};

/// One client's requests and the replies to them, with no socket. All sessions of a tensor map belong to one thread.
class Session {
 public:
  Session(TensorMap& tensor_map, std::list<Unconfirmed>& unconfirmed)
      : tensor_map_(tensor_map), unconfirmed_(unconfirmed), parser_(tensor_map) {}
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Consumes input up to the next reply, and returns the reply. Returns nothing if more input is needed.
  std::optional<Reply> answer(std::string_view& input);

  /// Records that the client has read the last reply.
  void confirm();

  const RequestParser& parser() const { return parser_; }

 private:
  using Words = std::vector<std::string>;

  Reply execute(Words& words);
  Reply set(Words& words);
  Reply get(const Words& words) const;
  Reply count(const Words& words, bool deletes);

  TensorMap& tensor_map_;
  std::list<Unconfirmed>& unconfirmed_;
  RequestParser parser_;
  Index requests_ = 0;
  bool awaits_confirmation_ = false;
};

}  // namespace whorl::io::detail
