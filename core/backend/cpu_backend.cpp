#include <sys/mman.h>
#include <whorl/core/backend/backend.h>
#include <whorl/core/backend/host.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

namespace whorl::detail {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;

using Clock = std::chrono::steady_clock;

Clock::time_point& time_of(void* event) { return *static_cast<Clock::time_point*>(event); }

/// Work runs as it is enqueued, so streams and events have little to do, and a graph is the function itself.
class CpuBackend final : public Backend {
 public:
  void activate() override {}

  void* allocate(std::size_t bytes) override {
    const bool large = bytes >= 2 * huge_page;
    void* memory = nullptr;
    if (posix_memalign(&memory, large ? huge_page : cache_line, bytes) != 0) return nullptr;
    if (large) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }
  void release(void* memory) noexcept override { std::free(memory); }
  void* allocate_pinned(std::size_t bytes) override { return allocate(bytes); }
  void release_pinned(void* memory) noexcept override { release(memory); }
  // The rest is left to the program itself and to file buffers.
  std::size_t available_memory() override { return host::available_memory() / 10 * 9; }

  void copy(void* to, const void* from, std::size_t bytes, void* /*stream*/) override { std::memcpy(to, from, bytes); }
  void set_bytes(void* to, int value, std::size_t bytes, void* /*stream*/) override { std::memset(to, value, bytes); }

  std::shared_ptr<void> create_stream() override { return nullptr; }
  void synchronize_stream(void* /*stream*/) override {}

  std::shared_ptr<void> create_event(bool timed) override {
    return timed ? std::make_shared<Clock::time_point>() : nullptr;
  }
  void record_event(void* event, void* /*stream*/) override {
    if (event != nullptr) time_of(event) = Clock::now();
  }
  void wait_for_event(void* /*stream*/, void* /*event*/) override {}
  void synchronize_event(void* /*event*/) override {}
  double seconds_between(void* start, void* end) override {
    return std::chrono::duration<double>(time_of(end) - time_of(start)).count();
  }

  std::shared_ptr<void> capture(void* /*stream*/, const std::function<void()>& enqueue) override {
    return std::make_shared<std::function<void()>>(enqueue);
  }
  void launch_graph(void* graph, void* /*stream*/) override { (*static_cast<std::function<void()>*>(graph))(); }
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace whorl::detail
