#pragma once

#include <whorl/core/device.h>
#include <whorl/dist/ranks/group.h>

#include <functional>
#include <optional>

namespace whorl::dist {

namespace detail {
class Watchdog;
}

/// All ranks of the job: one, unless mpirun or srun started the program. Make one, first thing in `main`.
/// The ranks of a host share out its cores and memory.
class World : public Group {
 public:
  static constexpr double default_deadline = 300;

  World();
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  /// Among the ranks of this host.
  int local_rank() const { return local_.index; }

  /// The CPU, or a GPU by local rank. Unless `kind` says which, GPUs are used if every rank has one.
  Device choose_device(std::optional<DeviceKind> kind = std::nullopt) const;

  /// Runs a program and returns its exit status: 0, 2 for an InputError, or 1. An error on any rank is printed
  /// once and ends all ranks; if the others cannot be reached within seconds, it aborts the job.
  int run(const std::function<void()>& program) const;

  /// A rank that is silent for so many seconds, or that stalls in `fit`, is named and ends the job. 0 is never.
  void set_deadline(double seconds) const;
  /// Called with the reason, on another thread, before this rank ends the job for that. It must not throw.
  void on_deadline(std::function<void(const std::string&)> last_words) const;

 private:
  void share_host();

  Shard local_;
  bool owns_mpi_ = false;
  std::unique_ptr<detail::Watchdog> watchdog_;
};

}  // namespace whorl::dist
