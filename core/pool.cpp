#include <whorl/core/arena.h>
#include <whorl/core/backend.h>
#include <whorl/core/check.h>
#include <whorl/core/host.h>
#include <whorl/core/pool.h>
#include <whorl/core/stream.h>

#include <algorithm>
#include <utility>

namespace whorl {

using detail::backend_of;

Pool::Pool(Device device) : device_(device), limit_(backend_of(device).available_memory()) {}

Pool::~Pool() { release_idle(); }

std::shared_ptr<void> Pool::allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  return {take(bytes), [this, bytes](void* block) { give_back(block, bytes); }};
}

void* Pool::take(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto match = idle_.lower_bound({bytes, nullptr});
  const bool reusable = match != idle_.end() && match->first == bytes;
  void* block = reusable ? idle_.extract(match).value().second : take_from_arena(bytes);
  if (block == nullptr) block = take_from_system(bytes);
  if (taken_) taken_->emplace(bytes, block);
  usage_.in_use += bytes;
  usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);
  if (checking_) backend_of(device_).set_bytes(block, 0xff, bytes, device_.stream().native());
  return block;
}

std::size_t Pool::reserved() const { return usage_.reserved + (arena_ ? arena_->held() : 0); }

void* Pool::take_from_arena(std::size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  constexpr bool needs_red_zones = true;
#else
  constexpr bool needs_red_zones = false;
#endif
  if (needs_red_zones || checking_ || device_.is_cuda() || bytes < std::size_t{1} << 20U) return nullptr;
  if (usage_.in_use + bytes > limit_) return nullptr;
  if (!arena_) arena_ = std::make_unique<detail::Arena>(2 * limit_);
  const std::size_t held = arena_->held();
  void* block = arena_->take(bytes);
  if (arena_->held() > held) ++usage_.system_allocations;
  if (reserved() > limit_) release_idle();
  return block;
}

void* Pool::take_from_system(std::size_t bytes) {
  const auto attempt = [&] { return reserved() + bytes <= limit_ ? backend_of(device_).allocate(bytes) : nullptr; };
  void* block = attempt();
  if (block == nullptr) {
    release_idle();
    block = attempt();
  }
  if (block == nullptr) {
    fail<OutOfMemory>("Out of memory on {}: {} more were needed, with {} of {} in use.", to_string(device_),
                      host::format_bytes(bytes), host::format_bytes(usage_.in_use), host::format_bytes(limit_));
  }
  usage_.reserved += bytes;
  ++usage_.system_allocations;
  return block;
}

void Pool::give_back(void* block, std::size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  usage_.in_use -= bytes;
  if (!arena_ || !arena_->give_back(block, bytes)) idle_.emplace(bytes, block);
  if (checking_) release_idle();
}

void Pool::release_idle() noexcept {
  for (const auto& [bytes, block] : idle_) {
    backend_of(device_).release(block);
    usage_.reserved -= bytes;
  }
  idle_.clear();
  if (arena_) arena_->trim();
}

void Pool::trim() {
  const std::scoped_lock lock(mutex_);
  release_idle();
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
  return std::ranges::includes(idle_, blocks);
}

std::size_t Pool::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_;
}

void Pool::set_limit(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
}

void Pool::set_checking(bool checking) {
  const std::scoped_lock lock(mutex_);
  checking_ = checking;
}

}  // namespace whorl
