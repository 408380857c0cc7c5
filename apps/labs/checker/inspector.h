// Watches every load and store of a submission's kernels in the emulator. The submission is compiled with
// -fsanitize=thread, for the call that this puts in front of each access, and hooks.cpp takes the sanitizer's place.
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

/// While one lives, it rejects the first race, overrun, misaligned access or write to an input.
class Inspector {
 public:
  enum class Kind : std::uint8_t { input, result, scratch, shared };

  Inspector();
  ~Inspector();
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;

  static Inspector* active() { return instance; }

  /// Following warps costs time, and gives `sectors_read` and `most_bytes_by_one_thread`.
  void watch(const std::string& name, Kind kind, const Output& memory, bool follow_warps = false);

  void on_access(const void* address, std::size_t bytes, std::size_t alignment, bool writes, const void* code);

  std::map<std::string, Traffic> traffic() const;

  /// The values of the result that no kernel of the submission stored.
  std::vector<Index> unwritten() const;

  /// The first read of memory that nothing had written, or empty. It is harmless if the value is then dropped.
  const std::string& blind_read() const { return blind_read_; }

 private:
  struct Access {
    emulator::ThreadPosition position;
    const void* code = nullptr;  ///< Null for none.
  };

  /// Two readers are enough to find nearly any race: a writer can be only one of them.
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
    Index margin;  ///< An access so near to it can only have been meant for it.
    Index grain;   ///< The bytes that share a history.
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

  // The lanes of a warp that run one instruction for the same time make one request.
  using Thread = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;
  std::map<Thread, Index> bytes_by_thread_;
  std::map<std::pair<Thread, const void*>, Index> times_run_;
  std::set<std::tuple<Thread, const void*, Index, std::intptr_t>> sectors_requested_;
};

}  // namespace whorl::labs
