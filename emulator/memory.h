// Device and pinned memory. Every function may be called from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

namespace whorl::emulator {

constexpr std::size_t gpu_capacity = std::size_t{8} << 30;

/// Both functions return memory that is full of NaN and aligned to 256 bytes, or null if memory has run out.
void* allocate_on_gpu(int gpu, std::size_t bytes);
void* allocate_pinned(std::size_t bytes);

/// Frees an allocation. Returns false if `memory` is not the start of one.
bool release(void* memory);

std::size_t bytes_in_use(int gpu);

enum class Space : std::uint8_t { pageable, pinned, device };

struct Location {
  Space space = Space::pageable;
  int gpu = -1;
  bool fits = true;  ///< Whether the range ends within the allocation in which it starts.
};

Location locate(const void* first, std::size_t bytes);

/// Returns whether the range is empty or lies within one allocation on `gpu`.
bool is_on_gpu(int gpu, const void* first, std::size_t bytes);

/// Lets this thread touch device memory for this scope; at any other time that is a fault. The destructor checks for
/// buffer overruns.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace whorl::emulator
