#pragma once

#include <whorl/core/error.h>
#include <whorl/io/store/address.h>
#include <whorl/io/store/stored_tensor.h>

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
  void erase(const std::string& key);

  /// Polls until the key is there, or for so many seconds. Returns whether it is.
  bool wait_for(const std::string& key, double seconds);

 private:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  Reply send(const std::vector<std::string_view>& words, int expected_type);

  io::StoreAddress address_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace whorl::les
