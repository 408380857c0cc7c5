#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace whorl::detail {

/// A pool's books. The system's allocations are its segments, each of one or more blocks that are idle or in use.
/// A freed block joins its idle neighbours in the segment. It never touches the memory, which may be a GPU's.
class BlockCache {
 public:
  struct Request {
    std::size_t bytes = 0;
    bool may_split = false;   ///< Otherwise only a whole segment of exactly that size will do.
    bool may_borrow = false;  ///< From blocks that are claimed.
  };

  /// From the smallest idle block that will do, or null.
  void* take(const Request& request);
  void give_back(void* block);

  /// A new segment, as one block in use.
  void add(void* segment, std::size_t bytes);
  /// Forgets the segments that are wholly idle, and returns their sizes and addresses.
  std::vector<std::pair<std::size_t, void*>> remove_idle(bool claimed_too);

  bool is_idle(void* first, std::size_t bytes) const;

  /// Marks whichever idle block holds this address. Claims are counted.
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
  std::set<std::pair<std::size_t, std::byte*>> idle_;  // by size, then address, so that reuse repeats
  std::multiset<std::byte*> claims_;
};

}  // namespace whorl::detail
