#include <whorl/io/storage/chunk_cache.h>

namespace whorl::io::detail {

ChunkCache::Chunk ChunkCache::get(const std::string& array, const Indices& corner, Index bytes,
                                  const std::function<Chunk()>& load) {
  constexpr Index bookkeeping = 512;
  bytes += bookkeeping;
  if (bytes > capacity_) return load();

  const Key key{corner, array};
  std::unique_lock lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    latest_first_.splice(latest_first_.begin(), latest_first_, found->second.age);
    const std::shared_future<Chunk> chunk = found->second.chunk;
    lock.unlock();
    return chunk.get();
  }

  while (bytes_ + bytes > capacity_) forget(entries_.find(*latest_first_.back()));
  std::promise<Chunk> promise;
  const auto added = entries_.emplace(key, Entry{.chunk = promise.get_future(), .bytes = bytes}).first;
  added->second.age = latest_first_.insert(latest_first_.begin(), &added->first);
  bytes_ += bytes;
  lock.unlock();
  try {
    Chunk chunk = load();
    promise.set_value(chunk);
    return chunk;
  } catch (...) {
    promise.set_exception(std::current_exception());
    lock.lock();
    if (const auto failed = entries_.find(key); failed != entries_.end()) forget(failed);
    throw;
  }
}

void ChunkCache::clear() {
  const std::scoped_lock lock(mutex_);
  while (!entries_.empty()) forget(entries_.begin());
}

void ChunkCache::forget(std::map<Key, Entry>::iterator entry) {
  bytes_ -= entry->second.bytes;
  latest_first_.erase(entry->second.age);
  entries_.erase(entry);
}

}  // namespace whorl::io::detail
