// Each device allocation is a mapping of its own, which ends as close to a guard page as its alignment allows:
//
//   | guard page | unused | canary | the bytes asked for | canary, under 256 bytes | guard page |
//
// A memory protection key keeps host code out, per thread and without a system call. Where the processor has no such
// keys, mprotect is used.
#include <sys/mman.h>
#include <unistd.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/memory.h>
#include <whorl/emulator/sanitizer.h>

#include <array>
#include <csignal>
#include <cstring>
#include <map>
#include <span>

namespace whorl::emulator {
namespace {

constexpr std::size_t alignment = 256;

std::size_t round_up(std::size_t bytes, std::size_t multiple) { return (bytes + multiple - 1) / multiple * multiple; }

/// A canary is filled with signalling NaNs: reading one spoils a result, and arithmetic in place changes it.
const unsigned char* pattern_for(std::span<unsigned char> canary) {
  static constexpr auto words = [] {
    std::array<std::uint32_t, alignment / 4> words{};
    words.fill(0x7fa5c3e1);
    return words;
  }();
  return reinterpret_cast<const unsigned char*>(words.data()) + reinterpret_cast<std::uintptr_t>(canary.data()) % 4;
}

struct Allocation {
  Space space = Space::device;
  int gpu = -1;
  unsigned char* data = nullptr;
  std::size_t bytes = 0;
  std::span<unsigned char> mapping;  ///< The whole mapping, with its guard pages.
  std::span<unsigned char> pages;    ///< The mapping without its guard pages.

  std::span<unsigned char> before() const { return {data - alignment / 4, data}; }
  std::span<unsigned char> after() const { return {data + bytes, pages.data() + pages.size()}; }
  std::string describe() const { return "an allocation of " + std::to_string(bytes) + " bytes"; }
};

void check_canaries([[maybe_unused]] const Allocation& allocation) {
#ifndef WHORL_ADDRESS_SANITIZER  // which would have caught the access itself
  const auto intact = [](std::span<unsigned char> canary) {
    return std::memcmp(canary.data(), pattern_for(canary), canary.size()) == 0;
  };
  if (!intact(allocation.before())) fault("Overrun: the GPU wrote before the start of " + allocation.describe() + ".");
  if (!intact(allocation.after())) fault("Overrun: the GPU wrote past the end of " + allocation.describe() + ".");
#endif
}

thread_local bool acting_as_gpu = false;

void on_segmentation_fault(int signal, siginfo_t* info, void* context);

struct Heap {
  Heap() {
    struct sigaction action{};
    action.sa_sigaction = on_segmentation_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_handler);
  }

  const Allocation* around(const void* address) const {
    const auto* byte = static_cast<const unsigned char*>(address);
    auto next = allocations.upper_bound(byte);
    if (next == allocations.begin()) return nullptr;
    const Allocation& allocation = (--next)->second;
    return byte < allocation.mapping.data() + allocation.mapping.size() ? &allocation : nullptr;
  }

  void set_access(bool open) const {
    if (key >= 0) {
      pkey_set(key, open ? 0 : PKEY_DISABLE_ACCESS);
      return;
    }
    for (const auto& [start, allocation] : allocations) {
      if (allocation.space != Space::device) continue;
      mprotect(allocation.pages.data(), allocation.pages.size(), open ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
  }

  std::mutex mutex;
  std::map<const unsigned char*, Allocation> allocations;  ///< By the start of the mapping.
  std::map<int, std::size_t> in_use;
  int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  struct sigaction previous_handler{};
};

Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

/// Names the fault, then lets the access fail again under the previous handler, which may print the stack.
void on_segmentation_fault(int signal, siginfo_t* info, void* /*context*/) {
  const Allocation* allocation = heap().around(info->si_addr);
  if (allocation != nullptr && acting_as_gpu) {
    explain("Overrun: the GPU read or wrote outside " + allocation->describe() + ".");
  } else if (allocation != nullptr && allocation->space == Space::device) {
    explain("The host read or wrote device memory, in " + allocation->describe() + ". Copy it instead.");
  } else if (acting_as_gpu) {
    explain("The GPU used a null, freed or misaligned pointer.");
  }
  sigaction(signal, &heap().previous_handler, nullptr);
  if (info->si_code <= 0) static_cast<void>(raise(signal));  // a signal from kill() will not recur by itself
}

void* allocate(Space space, int gpu, std::size_t bytes) {
  Heap& state = heap();
  const std::scoped_lock lock(state.mutex);
  if (bytes > gpu_capacity - state.in_use[gpu]) return nullptr;

  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t padded = round_up(bytes, alignment);
  const std::size_t usable = round_up(alignment + padded, page);
  void* mapped = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<unsigned char*>(mapped);
  const Allocation allocation{.space = space,
                              .gpu = gpu,
                              .data = start + page + usable - padded,
                              .bytes = bytes,
                              .mapping = {start, usable + 2 * page},
                              .pages = {start + page, usable}};
  if (mprotect(start + page, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(start, allocation.mapping.size());
    return nullptr;
  }
  madvise(start + page, usable, MADV_HUGEPAGE);  // each step of a grid-stride loop is on another small page

  std::memset(allocation.data, 0xff, bytes);
  for (const auto canary : {allocation.before(), allocation.after()}) {
    std::memcpy(canary.data(), pattern_for(canary), canary.size());
  }
  ASAN_POISON_MEMORY_REGION(start + page, usable - padded);
  ASAN_POISON_MEMORY_REGION(allocation.after().data(), allocation.after().size());
  if (space == Space::device && state.key >= 0) pkey_mprotect(start + page, usable, PROT_READ | PROT_WRITE, state.key);
  if (space == Space::device && state.key < 0) mprotect(start + page, usable, PROT_NONE);

  state.in_use[gpu] += bytes;
  state.allocations.emplace(start, allocation);
  return allocation.data;
}

}  // namespace

void* allocate_on_gpu(int gpu, std::size_t bytes) { return allocate(Space::device, gpu, bytes); }

void* allocate_pinned(std::size_t bytes) { return allocate(Space::pinned, -1, bytes); }

bool release(void* memory) {
  Heap& state = heap();
  const std::scoped_lock lock(state.mutex);
  const Allocation* found = state.around(memory);
  if (found == nullptr || found->data != memory) return false;
  const Allocation allocation = *found;
  ASAN_UNPOISON_MEMORY_REGION(allocation.pages.data(), allocation.data - allocation.pages.data());
  ASAN_UNPOISON_MEMORY_REGION(allocation.after().data(), allocation.after().size());
  munmap(allocation.mapping.data(), allocation.mapping.size());
  state.in_use[allocation.gpu] -= allocation.bytes;
  state.allocations.erase(allocation.mapping.data());
  return true;
}

std::size_t bytes_in_use(int gpu) {
  const std::scoped_lock lock(heap().mutex);
  return heap().in_use[gpu];
}

Location locate(const void* first, std::size_t bytes) {
  const std::scoped_lock lock(heap().mutex);
  const Allocation* allocation = heap().around(first);
  if (allocation == nullptr) return {};
  const auto offset = static_cast<std::size_t>(static_cast<const unsigned char*>(first) - allocation->data);
  return {.space = allocation->space,
          .gpu = allocation->gpu,
          .fits = offset <= allocation->bytes && bytes <= allocation->bytes - offset};
}

bool is_on_gpu(int gpu, const void* first, std::size_t bytes) {
  const Location location = locate(first, bytes);
  return bytes == 0 || (location.space == Space::device && location.gpu == gpu && location.fits);
}

DeviceAccess::DeviceAccess() : lock_(heap().mutex) {
  heap().set_access(true);
  acting_as_gpu = true;
}

DeviceAccess::~DeviceAccess() {
  for (const auto& [start, allocation] : heap().allocations) {
    if (allocation.space == Space::device) check_canaries(allocation);
  }
  acting_as_gpu = false;
  heap().set_access(false);
}

}  // namespace whorl::emulator
