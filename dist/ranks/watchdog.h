// Ends a job that would otherwise hang until its allocation runs out.
//
// A thread on each rank sends heartbeats to two monitors, the first rank and the last, since either may be the rank
// that has died. Time is counted in the thread's own ticks, so suspending the whole job does not trigger a timeout.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/dist/ranks/mpi_handles.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>

namespace whorl::dist::detail {

/// What a monitor knows about one rank.
struct RankStatus {
  std::string host;
  double silent_seconds = 0;
  bool waits = false;    ///< The rank is waiting for other ranks.
  bool overdue = false;  ///< The rank has not communicated within the deadline.
};

/// Returns the reason why the job must be aborted, or nothing if it may go on.
std::optional<std::string> diagnose(const std::vector<RankStatus>& ranks, double deadline);

class Watchdog {
 public:
  Watchdog(const Group& group, double deadline);

  double deadline() const { return deadline_; }
  void set_deadline(double seconds) { deadline_ = seconds; }
  /// Returns the earlier function.
  std::function<void(const std::string&)> set_on_abort(std::function<void(const std::string&)> on_abort);

 private:
  void watch(const std::stop_token& stop);
  void report(bool overdue) const;
  void listen(double seconds);
  [[noreturn]] void abort_job(const std::string& reason);

  Shard shard_;
  MpiComm comm_;
  std::vector<RankStatus> ranks_;
  std::atomic<double> deadline_;
  std::mutex mutex_;
  std::function<void(const std::string&)> on_abort_;
  std::jthread thread_;  // declared last, so that it stops before the members that it uses are destroyed
};

}  // namespace whorl::dist::detail
