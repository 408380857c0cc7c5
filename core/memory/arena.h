#pragma once

#include <cstddef>
#include <map>

namespace whorl::detail {

/// A range of addresses from which the host's large blocks are cut. A freed block joins its free neighbours, so
/// fields of any size reuse the same pages, and the process holds little more than its tensors need at once.
class Arena {
 public:
  /// Takes addresses but no memory. Where those are limited too, it is empty.
  explicit Arena(std::size_t capacity);
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// From the smallest hole that fits, or null.
  void* take(std::size_t bytes);
  /// False for a block from elsewhere.
  bool give_back(void* block, std::size_t bytes);

  /// Gives the holes' pages back to the system.
  void trim();
  /// At least the bytes that have pages.
  std::size_t held() const { return held_; }

 private:
  std::byte* start_ = nullptr;
  std::size_t capacity_ = 0;
  std::map<std::size_t, std::size_t> holes_;  // sizes by offset
  std::size_t end_of_used_ = 0;
  std::size_t held_ = 0;
};

}  // namespace whorl::detail
