#pragma once

#include <whorl/core/error.h>
#include <whorl/io/store/address.h>
#include <whorl/io/store/wire_tensor.h>

#include <deque>
#include <memory>

struct redisContext;
struct redisReply;

namespace whorl::les {

/// Nothing answers at the store's address, or nothing does any more. The client that threw it is of no further use.
class StoreGone : public Error {
 public:
  using Error::Error;
};

/// A solver's connection to a tensor store, in the five commands that SmartRedis uses. It sets SIGPIPE to be ignored.
class StoreClient {
 public:
  /// The address is as in SSDB. A store that is silent for `patience` seconds has gone.
  explicit StoreClient(const std::string& address, double patience = 60);

  /// Throws OutOfMemory if the store is full.
  void put(const std::string& key, const io::WireTensor& tensor);
  io::WireTensor get(const std::string& key);
  bool exists(const std::string& key);

  /// These only queue a command. `flush` sends the queue without waiting, so that the solver can work meanwhile.
  void queue_put(const std::string& key, const io::WireTensor& tensor);
  void queue_erase(const std::string& key);
  void flush();
  /// Waits for the queue's replies, and throws if one is a refusal. Each call that has a result does so first.
  void settle();

  /// Polls until the key is there.
  void wait_for(const std::string& key);

 private:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  struct Awaited {
    std::string command;
    int type;
  };

  void queue(const std::vector<std::string_view>& words, int expected_type);
  Reply next_reply();
  Reply send(const std::vector<std::string_view>& words, int expected_type);
  [[noreturn]] void fail_as_gone() const;

  io::StoreAddress address_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  std::deque<Awaited> awaited_;
};

}  // namespace whorl::les
