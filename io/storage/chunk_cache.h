// A thread-safe LRU cache of decompressed chunks.
#pragma once

#include <whorl/io/support/bytes.h>
#include <whorl/io/support/hyperslab.h>

#include <future>
#include <list>
#include <map>
#include <mutex>
#include <string>

namespace whorl::io::detail {

/// Keeps the most recently used chunks, decoded. Threads that want the same chunk wait for one of them to load it.
class ChunkCache {
 public:
  using Chunk = std::shared_ptr<const Bytes>;

  explicit ChunkCache(Index capacity) : capacity_(capacity) {}

  Index capacity() const { return capacity_; }
  /// Returns the chunk of `array` that starts at `corner`, calling `load` if it is not cached. `bytes` is its size.
  Chunk get(const std::string& array, const Indices& corner, Index bytes, const std::function<Chunk()>& load);
  void clear();

 private:
  using Key = std::pair<Indices, std::string>;
  struct Entry {
    std::shared_future<Chunk> chunk;
    Index bytes;
    std::list<const Key*>::iterator age;
  };

  void forget(std::map<Key, Entry>::iterator entry);

  Index capacity_;
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::list<const Key*> latest_first_;
  Index bytes_ = 0;
};

}  // namespace whorl::io::detail
