// The allocator for large blocks of host memory.
#pragma once

#include <cstddef>
#include <map>

namespace whorl::detail {

/// A reserved range of virtual addresses from which large blocks are allocated. A freed block merges with its free
/// neighbours, so tensors of any size reuse the same pages, and the process holds little more than its peak need.
class Arena {
 public:
  /// Reserves addresses without committing memory. If the system refuses the addresses, the arena is empty.
  explicit Arena(std::size_t capacity);
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// Returns a block from the smallest hole that fits, or null if none does.
  void* take(std::size_t bytes);
  /// Frees a block. Returns false if the block is not from this arena.
  bool give_back(void* block, std::size_t bytes);

  /// Returns the holes' pages to the system.
  void trim();
  /// Returns an upper bound on the bytes that are backed by pages.
  std::size_t held() const { return held_; }

 private:
  std::byte* start_ = nullptr;
  std::size_t capacity_ = 0;
  std::map<std::size_t, std::size_t> holes_;  // the size of each free range, by its offset
  std::size_t end_of_used_ = 0;
  std::size_t held_ = 0;
};

}  // namespace whorl::detail
