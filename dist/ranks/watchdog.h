// Ends a job that would otherwise hang until its allocation runs out.
//
// A thread on each rank reports to two judges, the first rank and the last, either of which may itself be the one that
// has gone. Time is counted in the thread's own beats, so a job that is suspended as a whole loses none.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/dist/ranks/mpi_handles.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>

namespace whorl::dist::detail {

/// What a judge knows of a rank.
struct Witness {
  std::string host;
  double silent_seconds = 0;
  bool waits = false;    ///< For other ranks.
  bool overdue = false;  ///< It has met none within the deadline.
};

/// Why the job must end, if it must.
std::optional<std::string> verdict(const std::vector<Witness>& ranks, double deadline);

class Watchdog {
 public:
  Watchdog(const Group& group, double deadline);

  void set_deadline(double seconds) { deadline_ = seconds; }
  void set_last_words(std::function<void(const std::string&)> last_words);

 private:
  void watch(const std::stop_token& stop);
  void report(bool overdue) const;
  void listen(double seconds);
  [[noreturn]] void end_job(const std::string& reason);

  Shard shard_;
  MpiComm comm_;
  std::vector<Witness> ranks_;
  std::atomic<double> deadline_;
  std::mutex mutex_;
  std::function<void(const std::string&)> last_words_;
  std::jthread thread_;  // last, so that it stops before what it uses goes
};

}  // namespace whorl::dist::detail
