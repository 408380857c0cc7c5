#include <whorl/core/backend/backend.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/memory/arena.h>
#include <whorl/core/memory/block_cache.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/stream.h>

#include <algorithm>
#include <utility>

namespace whorl {

using detail::backend_of;

namespace {

/// Returns whether a block may be split from a larger block. A sanitizer needs separate blocks, for their red zones.
bool may_be_cut(std::size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  constexpr bool needs_red_zones = true;
#else
  constexpr bool needs_red_zones = false;
#endif
  return !needs_red_zones && bytes >= std::size_t{1} << 20U;
}

}  // namespace

Pool::BorrowScope::BorrowScope(Device device) : pool_(Pool::of(device)) {
  const std::scoped_lock lock(pool_.mutex_);
  ++pool_.borrowers_;
}

Pool::BorrowScope::~BorrowScope() {
  const std::scoped_lock lock(pool_.mutex_);
  --pool_.borrowers_;
}

Pool::Pool(Device device)
    : device_(device), cache_(std::make_unique<detail::BlockCache>()), limit_(backend_of(device).available_memory()) {}

Pool::~Pool() { release_idle(); }

std::shared_ptr<void> Pool::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  return {take(bytes), [this, bytes](void* block) { give_back(block, bytes); }};
}

void* Pool::take(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  void* block = take_from_cache(bytes, borrowers_ > 0);
  if (block == nullptr) block = take_from_arena(bytes);
  if (block == nullptr) block = take_from_system(bytes);
  if (block == nullptr) {
    release_idle(/*claimed_too=*/false);
    block = take_from_system(bytes);
  }
  // Either of the next two fallbacks forces a graph to be captured again.
  if (block == nullptr) block = take_from_cache(bytes, /*may_borrow=*/true);
  if (block == nullptr) {
    release_idle();
    block = take_from_system(bytes);
  }
  if (block == nullptr) {
    fail<OutOfMemory>("Out of memory on {}: {} more were needed, with {} of {} in use.", to_string(device_),
                      host::format_bytes(bytes), host::format_bytes(reserved()), host::format_bytes(limit_));
  }
  if (taken_) taken_->emplace(bytes, block);
  usage_.in_use += bytes;
  usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);
  usage_.peak_reserved = std::max(usage_.peak_reserved, reserved());
  if (checking_) backend_of(device_).set_bytes(block, 0xff, bytes, device_.stream().native());
  return block;
}

std::size_t Pool::reserved() const { return usage_.reserved + (arena_ ? arena_->held() : 0); }

void* Pool::take_from_cache(std::size_t bytes, bool may_borrow) {
  const bool may_split = splitting_ && borrowers_ > 0 && !checking_ && may_be_cut(bytes);
  return cache_->take({.bytes = bytes, .may_split = may_split, .may_borrow = may_borrow});
}

void* Pool::take_from_arena(std::size_t bytes) {
  if (checking_ || device_.is_cuda() || !may_be_cut(bytes)) return nullptr;
  if (usage_.in_use + bytes > limit_) return nullptr;
  if (!arena_) arena_ = std::make_unique<detail::Arena>(2 * limit_);
  const std::size_t held = arena_->held();
  void* block = arena_->take(bytes);
  if (arena_->held() > held) ++usage_.system_allocations;
  if (reserved() > limit_) release_idle();
  return block;
}

void* Pool::take_from_system(std::size_t bytes) {
  void* block = reserved() + bytes <= limit_ ? backend_of(device_).allocate(bytes) : nullptr;
  if (block == nullptr) return nullptr;
  cache_->add(block, bytes);
  usage_.reserved += bytes;
  ++usage_.system_allocations;
  return block;
}

void Pool::give_back(void* block, std::size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  usage_.in_use -= bytes;
  if (!arena_ || !arena_->give_back(block, bytes)) cache_->give_back(block);
  if (checking_) release_idle();
}

void Pool::release_idle(bool claimed_too) noexcept {
  for (const auto& [bytes, block] : cache_->remove_idle(claimed_too)) {
    backend_of(device_).release(block);
    usage_.reserved -= bytes;
  }
  if (arena_) arena_->trim();
}

void Pool::trim() {
  const std::scoped_lock lock(mutex_);
  release_idle();
}

void Pool::trim_unclaimed() {
  const std::scoped_lock lock(mutex_);
  release_idle(/*claimed_too=*/false);
}

Pool::Usage Pool::usage() const {
  const std::scoped_lock lock(mutex_);
  Usage usage = usage_;
  usage.reserved = reserved();
  return usage;
}

void Pool::reset_peak() {
  const std::scoped_lock lock(mutex_);
  usage_.peak_in_use = usage_.in_use;
  usage_.peak_reserved = reserved();
}

Pool::Blocks Pool::blocks_taken_by(const std::function<void()>& work) {
  const auto swap_record = [this](std::optional<Blocks> record) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(taken_, std::move(record)).value_or(Blocks());
  };
  swap_record(Blocks());
  try {
    work();
  } catch (...) {
    swap_record(std::nullopt);
    throw;
  }
  return swap_record(std::nullopt);
}

bool Pool::are_idle(const Blocks& blocks) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(blocks, [&](const auto& block) { return cache_->is_idle(block.second, block.first); });
}

std::shared_ptr<void> Pool::claim(const Blocks& blocks) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [bytes, block] : blocks) cache_->claim(block);
  return {this, [blocks](Pool* pool) {
            const std::scoped_lock unclaiming(pool->mutex_);
            for (const auto& [bytes, block] : blocks) pool->cache_->unclaim(block);
          }};
}

std::size_t Pool::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_;
}

void Pool::set_limit(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
}

void Pool::set_splitting(bool splitting) {
  const std::scoped_lock lock(mutex_);
  splitting_ = splitting && device_.is_cuda();
}

void Pool::set_checking(bool checking) {
  const std::scoped_lock lock(mutex_);
  checking_ = checking;
}

}  // namespace whorl
