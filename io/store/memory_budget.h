// Counts a tensor store's memory against its limit.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace whorl::io::detail {

/// A limit on memory, and the bytes that all live Reservations hold of it.
struct MemoryBudget {
  std::size_t limit = 0;
  std::atomic<std::size_t> used = 0;
};

class Reservation {
 public:
  explicit Reservation(std::shared_ptr<MemoryBudget> budget) : budget_(std::move(budget)) {}
  ~Reservation() { release(); }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  /// Reserves `bytes` more. Returns false, and reserves nothing, if that would exceed the limit.
  [[nodiscard]] bool grow(std::size_t bytes) {
    std::size_t used = budget_->used;
    do {
      if (bytes > budget_->limit - used) return false;
    } while (!budget_->used.compare_exchange_weak(used, used + bytes));
    bytes_ += bytes;
    return true;
  }

  void release() { budget_->used -= std::exchange(bytes_, 0); }

 private:
  std::shared_ptr<MemoryBudget> budget_;
  std::size_t bytes_ = 0;
};

}  // namespace whorl::io::detail
