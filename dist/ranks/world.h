// Starts and ends MPI, and gives each rank its device.
#pragma once

#include <whorl/core/device.h>
#include <whorl/dist/ranks/group.h>

#include <functional>
#include <optional>

namespace whorl::dist {

namespace detail {
class Watchdog;
}

/// All ranks of the job. There is one rank unless mpirun or srun started the program. Create one World, first thing in
/// `main`. The ranks on a host divide its cores and memory between them.
class World : public Group {
 public:
  static constexpr double default_deadline = 300;

  World();
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  /// Returns this rank's index among the ranks on its host.
  int local_rank() const { return local_.index; }

  /// Returns the CPU, or a GPU chosen by local rank. Without a `kind`, GPUs are used if every rank has one.
  Device choose_device(std::optional<DeviceKind> kind = std::nullopt) const;

  /// Runs `program` and returns an exit status: 0 for success, 2 for an InputError, and 1 for any other error. An error
  /// on any rank is printed once and ends all ranks. If the others do not respond within seconds, the job is aborted.
  int run(const std::function<void()>& program) const;

  /// Does the same, but throws the error on all ranks, for a program that goes on afterwards.
  void run_and_throw(const std::function<void()>& program) const;

  /// Aborts the job, naming the rank, if a rank is silent or stalls in `fit` for `seconds`. Zero turns this off.
  void set_deadline(double seconds) const;
  double deadline() const;
  /// Sets a function that gets the reason, on another thread, before a deadline aborts the job. It must not throw.
  /// Returns the earlier function.
  std::function<void(const std::string&)> on_deadline(std::function<void(const std::string&)> on_abort) const;

 private:
  void share_host();

  Shard local_;
  std::size_t earlier_limit_ = 0;  // of the host's pool
  bool owns_mpi_ = false;
  std::unique_ptr<detail::Watchdog> watchdog_;
};

}  // namespace whorl::dist
