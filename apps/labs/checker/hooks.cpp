// The functions that GCC calls from code compiled with -fsanitize=thread.
#include <whorl/apps/labs/checker/inspector.h>

#include <atomic>

namespace {

[[gnu::always_inline]] inline void see(const void* address, std::size_t bytes, std::size_t alignment, bool writes) {
  if (whorl::labs::Inspector* inspector = whorl::labs::Inspector::active())
    inspector->on_access(address, bytes, alignment, writes, __builtin_return_address(0));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

// Sixteen bytes may also be two doubles, so only eight must divide their address.
void __tsan_read1(const void* address) { see(address, 1, 1, false); }
void __tsan_read2(const void* address) { see(address, 2, 2, false); }
void __tsan_read4(const void* address) { see(address, 4, 4, false); }
void __tsan_read8(const void* address) { see(address, 8, 8, false); }
void __tsan_read16(const void* address) { see(address, 16, 8, false); }
void __tsan_read_range(const void* address, std::size_t bytes) { see(address, bytes, 1, false); }
void __tsan_write1(const void* address) { see(address, 1, 1, true); }
void __tsan_write2(const void* address) { see(address, 2, 2, true); }
void __tsan_write4(const void* address) { see(address, 4, 4, true); }
void __tsan_write8(const void* address) { see(address, 8, 8, true); }
void __tsan_write16(const void* address) { see(address, 16, 8, true); }
void __tsan_write_range(const void* address, std::size_t bytes) { see(address, bytes, 1, true); }

void __tsan_init() {}
void __tsan_func_entry(const void* /*caller*/) {}
void __tsan_func_exit() {}
void __tsan_vptr_update(void* /*place*/, void* /*table*/) {}

// The host's side of a submission needs these, for local statics and shared pointers.
char __tsan_atomic8_load(const std::atomic<char>* value, int /*order*/) { return *value; }
int __tsan_atomic32_load(const std::atomic<int>* value, int /*order*/) { return *value; }
long __tsan_atomic64_load(const std::atomic<long>* value, int /*order*/) { return *value; }
int __tsan_atomic32_fetch_add(std::atomic<int>* value, int more, int /*order*/) { return value->fetch_add(more); }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage)
