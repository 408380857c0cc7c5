#include <whorl/core/memory/block_cache.h>

#include <functional>

namespace whorl::detail {
namespace {

/// The alignment that cudaMalloc guarantees.
constexpr std::size_t alignment = 256;

/// A long-lived block pins its whole segment, so a block must not be tiny beside its segment.
constexpr std::size_t max_blocks_in_a_segment = 16;

}  // namespace

void* BlockCache::take(const Request& request) {
  const std::size_t largest_segment = request.bytes * (request.may_split ? max_blocks_in_a_segment : 1);
  for (auto idle = idle_.lower_bound({request.bytes, nullptr}); idle != idle_.end(); ++idle) {
    const auto [bytes, first] = *idle;
    if (bytes > largest_segment) break;
    Block& block = blocks_.at(first);
    if (block.segment_bytes > largest_segment || (!request.may_borrow && is_claimed(first, bytes))) continue;

    idle_.erase(idle);
    if (const std::size_t used = (request.bytes + alignment - 1) / alignment * alignment; used < bytes) {
      blocks_.emplace(first + used, block).first->second.bytes = bytes - used;
      idle_.emplace(bytes - used, first + used);
      block.bytes = used;
    }
    block.is_idle = false;
    return first;
  }
  return nullptr;
}

void BlockCache::give_back(void* block) {
  auto freed = blocks_.find(static_cast<std::byte*>(block));
  const auto can_join = [&](auto other) {
    return other->second.is_idle && other->second.segment == freed->second.segment;
  };
  if (const auto next = std::next(freed); next != blocks_.end() && can_join(next)) {
    idle_.erase({next->second.bytes, next->first});
    freed->second.bytes += next->second.bytes;
    blocks_.erase(next);
  }
  if (freed != blocks_.begin() && can_join(std::prev(freed))) {
    const auto previous = std::prev(freed);
    idle_.erase({previous->second.bytes, previous->first});
    previous->second.bytes += freed->second.bytes;
    blocks_.erase(std::exchange(freed, previous));
  }
  freed->second.is_idle = true;
  idle_.emplace(freed->second.bytes, freed->first);
}

void BlockCache::add(void* segment, std::size_t bytes) {
  auto* const first = static_cast<std::byte*>(segment);
  blocks_[first] = {.bytes = bytes, .segment = first, .segment_bytes = bytes, .is_idle = false};
}

std::vector<std::pair<std::size_t, void*>> BlockCache::remove_idle(bool claimed_too) {
  std::vector<std::pair<std::size_t, void*>> removed;
  for (const auto& [bytes, first] : idle_) {
    if (bytes == blocks_.at(first).segment_bytes && (claimed_too || !is_claimed(first, bytes)))
      removed.emplace_back(bytes, first);
  }
  for (const auto& [bytes, segment] : removed) {
    idle_.erase({bytes, static_cast<std::byte*>(segment)});
    blocks_.erase(static_cast<std::byte*>(segment));
  }
  return removed;
}

bool BlockCache::is_idle(void* first, std::size_t bytes) const {
  auto* const start = static_cast<std::byte*>(first);
  const auto after = blocks_.upper_bound(start);
  if (after == blocks_.begin()) return false;
  const auto& [address, block] = *std::prev(after);
  return block.is_idle && std::less_equal()(start + bytes, address + block.bytes);
}

bool BlockCache::is_claimed(std::byte* first, std::size_t bytes) const {
  const auto claim = claims_.lower_bound(first);
  return claim != claims_.end() && std::less()(*claim, first + bytes);
}

}  // namespace whorl::detail
