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

/// Keeps freed memory for reuse, so that a repeated step asks the system for nothing and sees the same addresses.
///
/// A block is reused as soon as the host lets go of it, which is safe for work on the device's own stream.
/// Another stream must wait for that stream before its first use of a block, and be waited for after its last.
class Pool {
 public:
  struct Usage {
    std::size_t in_use = 0;
    std::size_t peak_in_use = 0;
    std::size_t reserved = 0;  ///< In use, or kept for reuse.
    std::size_t system_allocations = 0;
    std::size_t peak_reserved = 0;  ///< What the device must have free. Reports of a GPU's memory give this.
  };

  /// Sizes and addresses.
  using Blocks = std::set<std::pair<std::size_t, void*>>;

  /// While one lives, the device's pool also hands out blocks that are claimed. Let go of them before it ends.
  class Borrowing {
   public:
    explicit Borrowing(Device device);
    ~Borrowing();
    Borrowing(const Borrowing&) = delete;
    Borrowing& operator=(const Borrowing&) = delete;

   private:
    Pool& pool_;
  };

  static Pool& of(Device device);
  explicit Pool(Device device);
  ~Pool();

  /// Throws OutOfMemory past the limit, since Linux would grant the request and kill the process later.
  std::shared_ptr<void> allocate(std::size_t bytes);

  /// Gives the memory that is not in use back to the system.
  void trim();
  void trim_unclaimed();

  Usage usage() const;
  void reset_peak();

  Blocks blocks_taken_by(const std::function<void()>& work);
  bool are_idle(const Blocks& blocks) const;
  /// While the result lives, these idle blocks are reused only under `Borrowing`, or when memory has run out.
  std::shared_ptr<void> claim(const Blocks& blocks);

  /// At first, all that the device has free.
  std::size_t limit() const;
  void set_limit(std::size_t bytes);

  /// Lets a GPU's large blocks be cut from larger idle ones, under `Borrowing`. The pool then reserves much less, but
  /// what is left of a cut block cannot go back to the system when memory runs out.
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
  std::unique_ptr<detail::Arena> arena_;  // on the host, once a large block is asked for
};

}  // namespace whorl
