// A solver's client of the tensor store, which speaks the five commands that SmartRedis uses.
#pragma once

#include <whorl/core/error.h>
#include <whorl/io/store/address.h>
#include <whorl/io/store/wire_tensor.h>

#include <deque>
#include <memory>

// NOLINTBEGIN(readability-identifier-naming): hiredis names these
struct redisContext;
struct redisReply;
// NOLINTEND(readability-identifier-naming)

namespace whorl::les {

/// The store cannot be reached, or has stopped answering. The client that threw this cannot be used again.
class StoreGone : public Error {
 public:
  using Error::Error;
};

/// A connection to the store. Creating one makes the process ignore SIGPIPE.
class StoreClient {
 public:
  /// `address` has the form of the variable SSDB. Calls throw StoreGone after `patience` seconds of silence.
  explicit StoreClient(const std::string& address, double patience = 60);

  /// Throws OutOfMemory if the store is full.
  void put(const std::string& key, const io::WireTensor& tensor);
  io::WireTensor get(const std::string& key);
  bool exists(const std::string& key);

  /// These two only queue a command. `flush` sends the queue without waiting, so that the solver can work meanwhile.
  void queue_put(const std::string& key, const io::WireTensor& tensor);
  void queue_erase(const std::string& key);
  void flush();
  /// Waits for the queued commands' replies, and throws on an error. Every call with a result does this first.
  void wait_for_replies();

  /// Polls until the key exists.
  void wait_for(const std::string& key);

 private:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  struct PendingReply {
    std::string command;
    int type;
  };

  void queue(const std::vector<std::string_view>& words, int expected_type);
  Reply next_reply();
  Reply send(const std::vector<std::string_view>& words, int expected_type);
  [[noreturn]] void fail_as_gone() const;

  io::StoreAddress address_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  std::deque<PendingReply> pending_;
};

}  // namespace whorl::les
