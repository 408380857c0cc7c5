// Checks every load and store of a submission's kernels in the emulator. The submission is compiled with
// -fsanitize=thread, which inserts a call before each access, and hooks.cpp replaces the sanitizer's runtime.
#pragma once

#include <whorl/apps/labs/checker/kernel_case.h>
#include <whorl/emulator/observer.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace whorl::labs {

/// Rejects the first race, overrun, misaligned access or write to an input in this scope.
class Inspector {
 public:
  enum class Kind : std::uint8_t { input, result, scratch, shared };

  Inspector();
  ~Inspector();
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;

  static Inspector* active() { return instance; }

  /// Starts checking a buffer. `follow_warps` is slower, and measures `sectors_read` and `most_bytes_by_one_thread`.
  void watch(const std::string& name, Kind kind, const Output& memory, bool follow_warps = false);

  void on_access(const void* address, std::size_t bytes, std::size_t alignment, bool writes, const void* code);

  std::map<std::string, Traffic> traffic() const;

  /// Returns the indices of the result that no kernel of the submission stored.
  std::vector<Index> unwritten() const;

  /// Describes the first read of uninitialised memory, if there was one. Such a read is harmless if its value is
  /// dropped.
  const std::string& blind_read() const { return blind_read_; }

 private:
  struct Access {
    emulator::ThreadPosition position;
    const void* code = nullptr;  ///< Null for none.
  };

  /// Two readers are enough to find nearly any race, since the writer can be at most one of the two.
  struct History {
    Access write;
    Access read;
    Access other_read;
  };

  struct Region {
    std::string name;
    Kind kind;
    std::intptr_t first;
    Index bytes;
    Index margin;  ///< An access within this distance of the region counts as an overrun of the region.
    Index grain;   ///< The number of bytes that share a History.
    Shape shape;
    bool starts_filled = false;
    bool follows_warps = false;
    std::vector<History> histories;
    Traffic traffic;
  };

  void find_shared_memory();
  Region* region_near(std::intptr_t address);
  static std::string name_of(const Region& region, Index offset);
  static void check_place(const Region& region, Index offset, Index bytes, Index alignment, bool writes);
  void check_history(Region& region, Index offset, const Access& access, bool writes);
  static void check_order(const Region& region, Index offset, const Access& earlier, bool earlier_writes, bool writes);
  void follow_warp(Region& region, std::intptr_t address, Index bytes, const void* code);

  static inline Inspector* instance = nullptr;

  std::vector<Region> regions_;
  std::uint32_t launch_ = 0;
  std::string blind_read_;

  // The n-th execution of an instruction by each lane of a warp counts as one memory request.
  using Thread = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;
  std::map<Thread, Index> bytes_by_thread_;
  std::map<std::pair<Thread, const void*>, Index> times_run_;
  std::set<std::tuple<Thread, const void*, Index, std::intptr_t>> sectors_requested_;
};

}  // namespace whorl::labs
