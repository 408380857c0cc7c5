#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/store/tensor_map.h>

#include <algorithm>
#include <chrono>

namespace whorl::io {
namespace {

/// What it takes to keep track of a tensor, so that many tiny ones cannot pass the limit.
constexpr std::size_t bookkeeping_bytes = 640;

struct Claimed {
  explicit Claimed(const std::shared_ptr<detail::MemoryBudget>& memory) : claim(memory) {}
  detail::Reservation claim;
  WireTensor tensor;
};

/// A year stands for longer waits, which would overflow the clock.
std::chrono::duration<double> duration(double seconds) { return std::chrono::duration<double>(std::min(seconds, 3e7)); }

}  // namespace

TensorMap::TensorMap(const StoreLimits& limits) : limits_(limits), memory_(std::make_shared<detail::MemoryBudget>()) {
  memory_->limit = limits.total_bytes;
  limits_.tensor_bytes = std::min(limits.tensor_bytes, limits.total_bytes);
}

void TensorMap::put(const std::string& key, WireTensor tensor) {
  tensor.check();
  if (tensor.bytes.size() > limits_.tensor_bytes) throw InputError(too_large(tensor.bytes.size()));
  const auto claimed = std::make_shared<Claimed>(memory_);
  if (!claimed->claim.grow(tensor.bytes.size() + key.size() + bookkeeping_bytes)) throw OutOfMemory(full());
  claimed->tensor = std::move(tensor);

  Held replaced;  // freed once the lock is given up
  const std::scoped_lock lock(mutex_);
  if (const auto old = entries_.find(key); old != entries_.end()) replaced = remove(old);
  by_arrival_[arrivals_] = entries_.emplace(key, Entry{Held(claimed, &claimed->tensor), arrivals_}).first;
  ++arrivals_;
  arrived_.notify_all();
}

TensorMap::Held TensorMap::get(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : found->second.tensor;
}

TensorMap::Held TensorMap::take(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : remove(found);
}

std::vector<std::string> TensorMap::wait_for_any(std::span<const std::string> keys, double seconds) const {
  std::vector<std::string> present;
  std::unique_lock lock(mutex_);
  arrived_.wait_for(lock, duration(seconds), [&] {
    std::ranges::copy_if(keys, std::back_inserter(present), [&](const auto& key) { return entries_.contains(key); });
    return !present.empty();
  });
  return present;
}

std::optional<TensorMap::Item> TensorMap::take_oldest(const std::function<bool(const std::string&)>& is_wanted,
                                                      double seconds) {
  std::unique_lock lock(mutex_);
  auto oldest = by_arrival_.end();
  const bool is_there = arrived_.wait_for(lock, duration(seconds), [&] {
    oldest = std::ranges::find_if(by_arrival_, [&](const auto& arrival) { return is_wanted(arrival.second->first); });
    return oldest != by_arrival_.end();
  });
  if (!is_there) return std::nullopt;
  return Item{oldest->second->first, remove(oldest->second)};
}

Index TensorMap::erase_prefix(std::string_view prefix) {
  const std::scoped_lock lock(mutex_);
  Index erased = 0;
  for (auto entry = entries_.lower_bound(prefix); entry != entries_.end() && entry->first.starts_with(prefix); ++erased)
    remove(entry++);
  return erased;
}

Index TensorMap::size() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(entries_);
}

std::string TensorMap::too_large(std::size_t bytes) const {
  return fmt::format("A tensor of {} bytes is larger than the {} that this store takes. Raise its {}.", bytes,
                     host::format_bytes(limits_.tensor_bytes), "max-tensor"_option);
}

std::string TensorMap::full() const {
  return fmt::format("The store's {} are full. Delete tensors that have been read, or raise its {}.",
                     host::format_bytes(limits_.total_bytes), "max-memory"_option);
}

TensorMap::Held TensorMap::remove(Entries::iterator entry) {
  Held tensor = std::move(entry->second.tensor);
  by_arrival_.erase(entry->second.arrival);
  entries_.erase(entry);
  return tensor;
}

}  // namespace whorl::io
