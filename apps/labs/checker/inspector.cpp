#include <whorl/apps/labs/checker/inspector.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/apps/labs/checker/wrong_values.h>

#include <algorithm>

namespace whorl::labs {
namespace {

using emulator::current_position;
using emulator::name_of_thread;
using emulator::ThreadPosition;

constexpr std::uint32_t warp_size = 32;
constexpr Index sector_bytes = 32;
constexpr Index guard_page = 4096;  // round each allocation; device_prelude.h leaves more round each shared variable
constexpr Index heap_header = 8;    // round the dynamic shared memory

bool in_same_block(const ThreadPosition& a, const ThreadPosition& b) {
  return a.launch == b.launch && a.block == b.block;
}

bool in_same_warp(const ThreadPosition& a, const ThreadPosition& b) {
  return in_same_block(a, b) && a.thread / warp_size == b.thread / warp_size;
}

/// Returns whether a GPU might run the two accesses in either order.
bool are_unordered(const ThreadPosition& a, const ThreadPosition& b) {
  if (a.launch != b.launch) return false;
  if (a.block != b.block) return true;
  if (a.thread == b.thread || a.block_barriers != b.block_barriers) return false;
  return !in_same_warp(a, b) || a.warp_barriers == b.warp_barriers;
}

const char* verb(bool writes) { return writes ? "writes" : "reads"; }

const char* cure_for(const ThreadPosition& a, const ThreadPosition& b) {
  if (!in_same_block(a, b))
    return "Blocks cannot wait for each other: give each a place of its own, and combine them in a second launch.";
  if (in_same_warp(a, b))
    return "Even the lanes of a warp need not run in step. Put __syncthreads() or __syncwarp() between the two, or "
           "give each thread a place of its own.";
  return "Put __syncthreads() between the two, or give each thread a place of its own.";
}

}  // namespace

Inspector::Inspector() { instance = this; }

Inspector::~Inspector() { instance = nullptr; }

void Inspector::watch(const std::string& name, Kind kind, const Output& memory, bool follow_warps) {
  if (!memory.present()) return;
  regions_.push_back({.name = name,
                      .kind = kind,
                      .first = reinterpret_cast<std::intptr_t>(memory.data),
                      .bytes = static_cast<Index>(memory.bytes()),
                      .margin = guard_page,
                      .grain = static_cast<Index>(size_of(memory.dtype)),
                      .shape = memory.shape,
                      .starts_filled = memory.accumulate,
                      .follows_warps = follow_warps,
                      .histories = std::vector<History>(kind == Kind::input ? 0 : memory.size())});
}

void Inspector::find_shared_memory() {
  std::erase_if(regions_, [](const Region& region) { return region.kind == Kind::shared; });
  for (const auto& [name, bytes] : emulator::shared_variables()) {
    if (!name.empty() && !is_in_submission(bytes.data())) continue;
    regions_.push_back({.name = name.empty() ? "the dynamic shared memory" : "the shared array `" + name + "`",
                        .kind = Kind::shared,
                        .first = reinterpret_cast<std::intptr_t>(bytes.data()),
                        .bytes = std::ssize(bytes),
                        .margin = name.empty() ? heap_header : guard_page,
                        .grain = 2,
                        .histories = std::vector<History>(divide_up(std::ssize(bytes), 2))});
  }
}

Inspector::Region* Inspector::region_near(std::intptr_t address) {
  for (Region& region : regions_) {
    if (address >= region.first - region.margin && address < region.first + region.bytes + region.margin)
      return &region;
  }
  return nullptr;
}

std::string Inspector::name_of(const Region& region, Index offset) {
  if (region.kind == Kind::shared || region.kind == Kind::scratch)
    return fmt::format("byte {} of {}", offset, region.name);
  return name_of_value(region.name, region.shape, offset / region.grain);
}

void Inspector::check_place(const Region& region, Index offset, Index bytes, Index alignment, bool writes) {
  const auto who = [&] {
    return fmt::format("{} at {} {}", name_of_thread(current_position()), current_line(), verb(writes));
  };
  if (offset < 0 || offset + bytes > region.bytes) {
    const char* side = offset < 0 ? "before the start" : "past the end";
    if (region.kind == Kind::shared || region.kind == Kind::scratch) {
      reject(fmt::format("Overrun: {} {} of {}: at byte {}, but it has {} bytes.", who(), side, region.name, offset,
                         region.bytes));
    }
    reject(fmt::format("Overrun: {} {} of {}: at index {}, but it has {} values. Is a bounds check missing?", who(),
                       side, region.name, offset < 0 ? offset / region.grain : (offset + bytes - 1) / region.grain,
                       region.shape.size()));
  }
  if (offset % alignment != 0) {
    reject(fmt::format("Misaligned: {} {} bytes at once from {} on. A GPU needs an address that they divide.", who(),
                       bytes, name_of(region, offset)));
  }
  if (writes && region.kind == Kind::input)
    reject(fmt::format("An input was changed: {} {}.", who(), name_of(region, offset)));
}

void Inspector::check_order(const Region& region, Index offset, const Access& earlier, bool earlier_writes,
                            bool writes) {
  const ThreadPosition& now = current_position();
  if (earlier.code == nullptr || !are_unordered(earlier.position, now)) return;
  if (region.kind == Kind::shared && !in_same_block(earlier.position, now)) return;
  reject(fmt::format("Race: {} {} {} at {}, and {} {} it at {}. Nothing says which comes first. {}",
                     name_of_thread(earlier.position), verb(earlier_writes), name_of(region, offset),
                     line_of(earlier.code), name_of_thread(now), verb(writes), current_line(),
                     cure_for(earlier.position, now)));
}

void Inspector::check_history(Region& region, Index offset, const Access& access, bool writes) {
  History& history = region.histories[offset / region.grain];
  check_order(region, offset, history.write, true, writes);
  if (writes) {
    check_order(region, offset, history.read, false, true);
    check_order(region, offset, history.other_read, false, true);
    history.write = access;
    return;
  }
  const bool is_written = region.kind == Kind::shared ? in_same_block(history.write.position, access.position)
                                                      : region.starts_filled || history.write.code != nullptr;
  if (!is_written && blind_read_.empty()) {
    blind_read_ = fmt::format("At {}, {} read {}, which nothing had written. Memory does not start as zero.",
                              current_line(), name_of_thread(access.position), name_of(region, offset));
  }
  const ThreadPosition& last = history.read.position;
  if (!in_same_block(last, access.position) || last.thread != access.position.thread) history.other_read = history.read;
  history.read = access;
}

void Inspector::follow_warp(Region& region, std::intptr_t address, Index bytes, const void* code) {
  const ThreadPosition& now = current_position();
  const Thread thread{now.launch, now.block, now.thread};
  const Thread warp{now.launch, now.block, now.thread / warp_size};
  const Index time = times_run_[{thread, code}]++;
  Traffic& traffic = region.traffic;
  if (sectors_requested_.emplace(warp, code, time, address / sector_bytes).second) ++traffic.sectors_read;
  traffic.most_bytes_by_one_thread = std::max(traffic.most_bytes_by_one_thread, bytes_by_thread_[thread] += bytes);
}

void Inspector::on_access(const void* address, std::size_t bytes, std::size_t alignment, bool writes,
                          const void* code) {
  const ThreadPosition& now = current_position();
  if (now.launch == 0) return;
  if (std::exchange(launch_, now.launch) != now.launch) find_shared_memory();
  const auto place = reinterpret_cast<std::intptr_t>(address);
  Region* region = region_near(place);
  if (region == nullptr) return;

  const Index offset = place - region->first;
  const auto count = static_cast<Index>(bytes);
  check_place(*region, offset, count, static_cast<Index>(alignment), writes);
  (writes ? region->traffic.bytes_written : region->traffic.bytes_read) += count;
  if (region->follows_warps) follow_warp(*region, place, count, code);
  if (region->kind == Kind::input || count == 1) return;  // neighbouring bytes share a history, and would seem to race
  for (Index done = 0; done < count; done += region->grain) check_history(*region, offset + done, {now, code}, writes);
}

std::map<std::string, Traffic> Inspector::traffic() const {
  std::map<std::string, Traffic> all{{"scratch", {}}};
  for (const Region& region : regions_) {
    if (region.kind != Kind::shared) all[region.name] = region.traffic;
  }
  return all;
}

std::vector<Index> Inspector::unwritten() const {
  std::vector<Index> indices;
  const Region& result = *std::ranges::find(regions_, Kind::result, &Region::kind);
  for (Index i = 0; i < std::ssize(result.histories); ++i) {
    if (result.histories[i].write.code == nullptr) indices.push_back(i);
  }
  return indices;
}

}  // namespace whorl::labs
