// The in-memory contents of a tensor store.
#pragma once

#include <whorl/io/store/memory_budget.h>
#include <whorl/io/store/wire_tensor.h>

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

namespace whorl::io {

struct StoreLimits {
  std::size_t tensor_bytes = std::size_t{1} << 30;
  std::size_t total_bytes = std::size_t{1} << 31;  ///< Includes tensors that are being received or sent.
  Index connections = 1024;
  double patience = 10;  ///< The timeout in seconds for a request or a reply that has stalled half way.
};

/// A thread-safe map from keys to tensors, in bounded memory.
class TensorMap {
 public:
  /// A tensor counts against the memory limit until its last holder releases it.
  using Held = std::shared_ptr<const WireTensor>;
  struct Item {
    std::string key;
    Held tensor;
  };

  explicit TensorMap(const StoreLimits& limits = {});

  /// Replaces what the key held. Throws an InputError for an ill-formed or too large tensor, and OutOfMemory if full.
  void put(const std::string& key, WireTensor tensor);

  /// Returns null if the key is absent.
  Held get(const std::string& key) const;
  /// Does as `get`, and removes the tensor from the map.
  Held take(const std::string& key);

  /// Waits until any of the keys is present, and returns all that are. Returns none on timeout.
  std::vector<std::string> wait_for_any(std::span<const std::string> keys, double seconds) const;

  /// Removes and returns the oldest tensor with a wanted key, waiting up to `seconds` for one to arrive.
  std::optional<Item> take_oldest(const std::function<bool(const std::string&)>& is_wanted, double seconds);

  /// Removes the keys that start with `prefix`, and returns how many there were.
  Index erase_prefix(std::string_view prefix);

  Index size() const;
  const StoreLimits& limits() const { return limits_; }
  const std::shared_ptr<detail::MemoryBudget>& memory() const { return memory_; }

  /// Return the error messages for a tensor that is too large, and for a full store.
  std::string too_large(std::size_t bytes) const;
  std::string full() const;

 private:
  struct Entry {
    Held tensor;
    Index arrival = 0;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  Held remove(Entries::iterator entry);

  StoreLimits limits_;
  std::shared_ptr<detail::MemoryBudget> memory_;
  mutable std::mutex mutex_;
  mutable std::condition_variable arrived_;
  Entries entries_;
  std::map<Index, Entries::iterator> by_arrival_;
  Index arrivals_ = 0;
};

}  // namespace whorl::io
