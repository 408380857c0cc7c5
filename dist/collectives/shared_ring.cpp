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

/// Zeros that all ranks see, or null.
std::shared_ptr<void> map_together(const Group& group, std::size_t bytes) {
  const std::string name = group.broadcast(fmt::format("/whorl-{}-{:08x}", getpid(), std::random_device()()));
  int file = group.is_root() ? shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600) : -1;
  const bool made_here = file >= 0;
  // Or a full /dev/shm would show only as a crash.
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
  const std::shared_ptr<void> memory = map_together(group, group.size() * sizeof(Place));
  if (!memory) return nullptr;
  auto ring = std::make_unique<SharedRing>();
  ring->shard_ = group.shard();
  ring->places_ = std::static_pointer_cast<Place>(memory);
  return ring;
}

void SharedRing::sum(const View& values, const Wait& wait) {
  const Index length = shard_.count * slot_values;
  for (Index first = 0; first < values.size(); first += length) {
    take_turn(values.flat_slice(first, std::min(length, values.size() - first)), wait);
  }
}

void SharedRing::take_turn(const View& values, const Wait& wait) {
  const int ranks = shard_.count;
  const Index turn = turns_++;
  const auto rank_before = [&](int places) { return (shard_.index + ranks - places) % ranks; };
  const auto place_before = [&](int places) -> Place& { return places_.get()[rank_before(places)]; };
  const auto wait_for = [&](int places, int hops) {
    wait([&] { return place_before(places).hops.load(std::memory_order_acquire) >= turn * ranks + hops; });
  };
  // A part starts with its own rank, and so many hops later it is with this one.
  const auto part_and_slot = [&](int hops) {
    const Range part = aligned_part({.index = rank_before(hops), .count = ranks}, values.size());
    return std::pair(std::span(values.as() + part.first, part.count), place_before(hops).slots[turn % 2].data());
  };

  for (int hop = 0; hop < ranks; ++hop) {
    const auto [part, slot] = part_and_slot(hop);
    if (hop == 0) {
      std::ranges::copy(part, slot);
    } else {
      wait_for(1, hop);
      kernels::cpu::add_on_this_thread(slot, part.data(), std::ssize(part));
    }
    place_before(0).hops.store(turn * ranks + hop + 1, std::memory_order_release);
  }
  // From the part that this rank has just finished, which is in its cache.
  for (int hop = ranks - 1; hop >= 0; --hop) {
    const auto [part, slot] = part_and_slot(hop);
    wait_for(hop + 1, ranks);
    std::copy_n(slot, part.size(), part.data());
  }
}

}  // namespace whorl::dist::detail
