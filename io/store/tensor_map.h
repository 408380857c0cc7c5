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
  std::size_t total_bytes = std::size_t{1} << 31;  ///< With the tensors that are on their way in or out.
  Index connections = 1024;
  double patience = 10;  ///< Seconds for which a request or a reply may stand still half way.
};

/// Tensors by key, in bounded memory. Any thread may call anything.
class TensorMap {
 public:
  /// It counts against the limit on memory until its last holder lets go.
  using Held = std::shared_ptr<const WireTensor>;
  struct Item {
    std::string key;
    Held tensor;
  };

  explicit TensorMap(const StoreLimits& limits = {});

  /// Replaces what the key held. Throws an InputError for an ill-formed or too large tensor, and OutOfMemory if full.
  void put(const std::string& key, WireTensor tensor);

  /// Null if the key is absent.
  Held get(const std::string& key) const;
  /// The same, and removes it.
  Held take(const std::string& key);

  /// Those of the keys that are there, as soon as any is. None, if the seconds pass first.
  std::vector<std::string> wait_for_any(std::span<const std::string> keys, double seconds) const;

  /// Removes the tensor that came first among those whose keys are wanted, waiting so long for there to be one.
  std::optional<Item> take_oldest(const std::function<bool(const std::string&)>& is_wanted, double seconds);

  /// Returns how many keys started so.
  Index erase_prefix(std::string_view prefix);

  Index size() const;
  const StoreLimits& limits() const { return limits_; }
  const std::shared_ptr<detail::MemoryBudget>& memory() const { return memory_; }

  /// What a client is told.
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
