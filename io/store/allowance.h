#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace whorl::io::detail {

/// Memory that is counted against a limit, for as long as a Claim on it lives.
struct Allowance {
  std::size_t limit = 0;
  std::atomic<std::size_t> used = 0;
};

class Claim {
 public:
  explicit Claim(std::shared_ptr<Allowance> allowance) : allowance_(std::move(allowance)) {}
  ~Claim() { release(); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  /// Takes all or nothing.
  [[nodiscard]] bool grow(std::size_t bytes) {
    std::size_t used = allowance_->used;
    do {
      if (bytes > allowance_->limit - used) return false;
    } while (!allowance_->used.compare_exchange_weak(used, used + bytes));
    bytes_ += bytes;
    return true;
  }

  void release() { allowance_->used -= std::exchange(bytes_, 0); }

 private:
  std::shared_ptr<Allowance> allowance_;
  std::size_t bytes_ = 0;
};

}  // namespace whorl::io::detail
