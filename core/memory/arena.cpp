#include <sys/mman.h>
#include <unistd.h>
#include <whorl/core/memory/arena.h>

#include <sys/resource.h>
#include <algorithm>
#include <functional>

namespace whorl::detail {
namespace {

std::size_t in_pages(std::size_t bytes) {
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page;
}

}  // namespace

Arena::Arena(std::size_t capacity) {
  rlimit addresses{};
  if (getrlimit(RLIMIT_AS, &addresses) != 0 || addresses.rlim_cur != RLIM_INFINITY) return;
  void* start = mmap(nullptr, in_pages(capacity), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return;
  start_ = static_cast<std::byte*>(start);
  holes_[0] = capacity_ = in_pages(capacity);
  madvise(start_, capacity_, MADV_HUGEPAGE);
}

Arena::~Arena() {
  if (start_ != nullptr) munmap(start_, capacity_);
}

void* Arena::take(std::size_t bytes) {
  bytes = in_pages(bytes);
  auto best = holes_.end();
  for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
    if (hole->second >= bytes && (best == holes_.end() || hole->second < best->second)) best = hole;
  }
  if (best == holes_.end()) return nullptr;
  const auto [offset, size] = *best;
  // A system that never overcommits counts the memory only from this call on.
  if (offset + bytes > end_of_used_ && mprotect(start_, offset + bytes, PROT_READ | PROT_WRITE) != 0) return nullptr;
  holes_.erase(best);
  if (size > bytes) holes_[offset + bytes] = size - bytes;
  held_ = end_of_used_ = std::max(end_of_used_, offset + bytes);
  return start_ + offset;
}

bool Arena::give_back(void* block, std::size_t bytes) {
  if (std::less()(block, start_) || !std::less()(block, start_ + capacity_)) return false;
  const auto join_next = [&](auto hole) {
    const auto next = std::next(hole);
    if (next == holes_.end() || hole->first + hole->second != next->first) return;
    hole->second += next->second;
    holes_.erase(next);
  };
  const auto hole = holes_.emplace(static_cast<std::byte*>(block) - start_, in_pages(bytes)).first;
  join_next(hole);
  if (hole != holes_.begin()) join_next(std::prev(hole));
  return true;
}

void Arena::trim() {
  held_ = capacity_;
  for (const auto& [offset, size] : holes_) {
    if (offset < end_of_used_) madvise(start_ + offset, std::min(size, end_of_used_ - offset), MADV_DONTNEED);
    if (offset + size == capacity_) end_of_used_ = offset;
    held_ -= size;
  }
}

}  // namespace whorl::detail
