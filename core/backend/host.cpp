#include <fmt/core.h>
#include <omp.h>
#include <sched.h>
#include <whorl/core/backend/host.h>

#include <sys/resource.h>
#include <unistd.h>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>

namespace whorl::host {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// The value on a line such as "MemAvailable: 123 kB", in bytes.
std::optional<std::size_t> proc_bytes(const fs::path& file, const std::string& key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return std::stoull(line.substr(key.size())) * 1024;
  }
  return std::nullopt;
}

/// The tightest limit of a control group and its ancestors.
std::size_t tightest_limit(const fs::path& mount, fs::path group, const char* file) {
  std::size_t tightest = unlimited;
  for (;; group = group.parent_path()) {
    std::size_t limit = 0;
    if (std::ifstream(mount / group.relative_path() / file) >> limit) tightest = std::min(tightest, limit);
    if (!group.has_relative_path()) return tightest;
  }
}

std::size_t control_group_limit() {
  std::size_t limit = unlimited;
  std::ifstream lines("/proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    // A line is number:controllers:path, and the path may have colons of its own.
    const fs::path group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (line.starts_with("0::")) {
      limit = std::min(limit, tightest_limit("/sys/fs/cgroup", group, "memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      limit = std::min(limit, tightest_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return limit;
}

std::size_t free_memory() {
  return std::min(proc_bytes("/proc/meminfo", "MemAvailable:").value_or(unlimited), control_group_limit());
}

/// Returns the address space that is left under `ulimit -v`.
std::size_t free_addresses() {
  constexpr std::size_t later_stacks = std::size_t{16} << 20U;  // for the threads that hold locks and show progress
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, pages * sysconf(_SC_PAGESIZE) + later_stacks);
}

}  // namespace

std::size_t available_memory() { return std::min(free_memory(), free_addresses()); }

std::size_t peak_resident_memory() { return proc_bytes("/proc/self/status", "VmHWM:").value_or(0); }

std::vector<int> allowed_cores() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return {0};
  // With OMP_PLACES or OMP_PROC_BIND, this thread has been bound to just the first of the places.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cores(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data());
    for (const int core : cores) CPU_SET(core, &mask);
  }
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
}

int core_quota() {
  long long quota = 0;
  long long period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  if (period <= 0) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>((quota + period - 1) / period) : std::numeric_limits<int>::max();
}

int threads() { return omp_get_max_threads(); }

void set_threads(int count) { omp_set_num_threads(count); }

std::string format_bytes(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  auto amount = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (amount < 1024) return fmt::format("{:.1f} {}", amount, unit);
    amount /= 1024;
  }
  return fmt::format("{:.1f} TiB", amount);
}

}  // namespace whorl::host
