// The bookkeeping of a caching allocator.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace whorl::detail {

/// Tracks a pool's segments and blocks. A segment is one allocation from the system, and is split into blocks that are
/// idle or in use. A freed block merges with its idle neighbours in the segment. The cache never touches the memory,
/// which may be on a GPU.
class BlockCache {
 public:
  struct Request {
    std::size_t bytes = 0;
    bool may_split = false;   ///< If false, only a whole segment of exactly this size matches.
    bool may_borrow = false;  ///< If true, claimed blocks match too.
  };

  /// Returns memory from the smallest idle block that matches, or null if none does.
  void* take(const Request& request);
  void give_back(void* block);

  /// Adds a new segment, as a single block in use.
  void add(void* segment, std::size_t bytes);
  /// Removes the segments that are entirely idle, and returns their sizes and addresses.
  std::vector<std::pair<std::size_t, void*>> remove_idle(bool claimed_too);

  bool is_idle(void* first, std::size_t bytes) const;

  /// Marks whichever idle block holds this address as claimed. Each claim needs its own `unclaim`.
  void claim(void* address) { claims_.insert(static_cast<std::byte*>(address)); }
  void unclaim(void* address) { claims_.erase(claims_.find(static_cast<std::byte*>(address))); }

 private:
  struct Block {
    std::size_t bytes;
    std::byte* segment;
    std::size_t segment_bytes;
    bool is_idle;
  };

  bool is_claimed(std::byte* first, std::size_t bytes) const;

  std::map<std::byte*, Block> blocks_;
  std::set<std::pair<std::size_t, std::byte*>> idle_;  // by size, then address, so that reuse is deterministic
  std::multiset<std::byte*> claims_;
};

}  // namespace whorl::detail
