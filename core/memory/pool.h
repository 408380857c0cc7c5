// The caching allocator from which tensors get their memory.
#pragma once

#include <whorl/core/device.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

namespace whorl {

namespace detail {
class Arena;
class BlockCache;
}  // namespace detail

/// Keeps a device's freed memory for reuse, so that a repeated step allocates nothing from the system and sees the same
/// addresses.
///
/// A block can be reused as soon as the host frees it, which is safe for work on the device's own stream. Any other
/// stream must wait for the device's stream before first using a block, and the device's stream must wait for the other
/// stream after the last use.
class Pool {
 public:
  struct Usage {
    std::size_t in_use = 0;
    std::size_t peak_in_use = 0;
    std::size_t reserved = 0;  ///< The bytes in use plus the bytes cached for reuse.
    std::size_t system_allocations = 0;
    std::size_t peak_reserved = 0;  ///< The free memory that the device needs. Reports of GPU memory show this.
  };

  /// The size and address of each block.
  using Blocks = std::set<std::pair<std::size_t, void*>>;

  /// Lets the device's pool hand out claimed blocks for this scope. Free those blocks before the scope ends.
  class BorrowScope {
   public:
    explicit BorrowScope(Device device);
    ~BorrowScope();
    BorrowScope(const BorrowScope&) = delete;
    BorrowScope& operator=(const BorrowScope&) = delete;

   private:
    Pool& pool_;
  };

  static Pool& of(Device device);
  explicit Pool(Device device);
  ~Pool();

  /// Throws OutOfMemory beyond `limit()`, since Linux would grant the request and kill the process later.
  std::shared_ptr<void> allocate(std::size_t bytes);

  /// Returns all idle memory to the system.
  void trim();
  /// Returns idle memory to the system, except for claimed blocks.
  void trim_unclaimed();

  Usage usage() const;
  void reset_peak();

  /// Runs `work`, and returns the blocks that were allocated meanwhile.
  Blocks blocks_taken_by(const std::function<void()>& work);
  bool are_idle(const Blocks& blocks) const;
  /// Claims idle blocks for as long as the returned handle exists. Claimed blocks are reused only inside a BorrowScope,
  /// or when no other memory is left.
  std::shared_ptr<void> claim(const Blocks& blocks);

  /// Returns the most bytes that the pool may reserve. The default is all of the device's free memory.
  std::size_t limit() const;
  void set_limit(std::size_t bytes);

  /// Lets a GPU's pool split large idle blocks inside a BorrowScope. The pool then reserves much less, but cannot
  /// return the unused part of a split block to the system when memory runs out.
  void set_splitting(bool splitting);

  /// For tests: blocks have their exact size, start as NaN and are never reused, so that a read of
  /// unwritten memory shows in the result and a sanitizer sees every overrun.
  void set_checking(bool checking);

 private:
  void* take(std::size_t bytes);
  void* take_from_cache(std::size_t bytes, bool may_borrow);
  void* take_from_arena(std::size_t bytes);
  void* take_from_system(std::size_t bytes);
  std::size_t reserved() const;
  void give_back(void* block, std::size_t bytes) noexcept;
  void release_idle(bool claimed_too = true) noexcept;

  Device device_;
  mutable std::mutex mutex_;
  std::unique_ptr<detail::BlockCache> cache_;
  int borrowers_ = 0;
  bool splitting_ = false;
  std::optional<Blocks> taken_;
  Usage usage_;
  std::size_t limit_;
  bool checking_ = false;
  std::unique_ptr<detail::Arena> arena_;  // only on the host; made for the first large block
};

}  // namespace whorl
