#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>
#include <whorl/dist/collectives/communicator.h>
#include <whorl/dist/collectives/shared_ring.h>
#include <whorl/kernels/cpu/add.h>

#include <random>

namespace whorl::dist::detail {
namespace {

/// Returns zeroed memory that all ranks of the group share, or null if any rank cannot map it.
std::shared_ptr<void> map_shared(const Group& group, std::size_t bytes) {
  const std::string name = group.broadcast(fmt::format("/whorl-{}-{:08x}", getpid(), std::random_device()()));
  int file = group.is_root() ? shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600) : -1;
  const bool made_here = file >= 0;
  // Allocate now, or a full /dev/shm would show only as a crash on first use.
  const bool has_room = group.broadcast(made_here && posix_fallocate(file, 0, static_cast<off_t>(bytes)) == 0);
  if (has_room && !group.is_root()) file = shm_open(name.c_str(), O_RDWR, 0);
  void* memory = has_room && file >= 0 ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  if (file >= 0) close(file);

  std::shared_ptr<void> mapped;
  if (memory != MAP_FAILED) mapped.reset(memory, [bytes](void* start) { munmap(start, bytes); });
  const bool all_have_it = group.max(mapped ? 0 : 1) == 0;
  if (made_here) shm_unlink(name.c_str());
  return all_have_it ? mapped : nullptr;
}

}  // namespace

std::unique_ptr<SharedRing> SharedRing::create(const Group& group) {
  const std::shared_ptr<void> memory = map_shared(group, group.size() * sizeof(RankMemory));
  if (!memory) return nullptr;
  auto ring = std::make_unique<SharedRing>();
  ring->shard_ = group.shard();
  ring->memory_ = std::static_pointer_cast<RankMemory>(memory);
  return ring;
}

void SharedRing::sum(const View& values, const Wait& wait) {
  const Index length = shard_.count * slot_values;
  for (Index first = 0; first < values.size(); first += length) {
    sum_chunk(values.flat_slice(first, std::min(length, values.size() - first)), wait);
  }
}

void SharedRing::sum_chunk(const View& values, const Wait& wait) {
  const int ranks = shard_.count;
  const Index chunk = chunks_++;
  const auto rank_before = [&](int offset) { return (shard_.index + ranks - offset) % ranks; };
  const auto memory_before = [&](int offset) -> RankMemory& { return memory_.get()[rank_before(offset)]; };
  const auto wait_for = [&](int offset, int hops) {
    wait([&] { return memory_before(offset).hops.load(std::memory_order_acquire) >= chunk * ranks + hops; });
  };
  // A part starts at the rank that owns it, and reaches this rank `hops` hops later.
  const auto part_and_slot = [&](int hops) {
    const Range part = aligned_part({.index = rank_before(hops), .count = ranks}, values.size());
    return std::pair(std::span(values.as() + part.first, part.count), memory_before(hops).slots[chunk % 2].data());
  };

  for (int hop = 0; hop < ranks; ++hop) {
    const auto [part, slot] = part_and_slot(hop);
    if (hop == 0) {
      std::ranges::copy(part, slot);
    } else {
      wait_for(1, hop);
      kernels::cpu::add_on_this_thread(slot, part.data(), std::ssize(part));
    }
    memory_before(0).hops.store(chunk * ranks + hop + 1, std::memory_order_release);
  }
  // Copy the sums out, starting with the part that this rank has just finished, which is still in its cache.
  for (int hop = ranks - 1; hop >= 0; --hop) {
    const auto [part, slot] = part_and_slot(hop);
    wait_for(hop + 1, ranks);
    std::copy_n(slot, part.size(), part.data());
  }
}

}  // namespace whorl::dist::detail
