#pragma once

#include <whorl/apps/rl/command_template.h>
#include <whorl/apps/rl/environment.h>

namespace whorl::app {

/// The solvers that are running. Only the thread that lives longest may use it, since they end with that.
class SolverPool {
 public:
  SolverPool(const Environment::Shared& shared, std::filesystem::path logs);
  ~SolverPool();
  SolverPool(const SolverPool&) = delete;
  SolverPool& operator=(const SolverPool&) = delete;

  bool has_room() const;
  bool is_idle() const;
  void start(Episode episode, const Random& noise);

  /// Waits a moment for any solver, and then gives actions to all that are ready, in one batch for each actor.
  /// Returns the episodes that have ended.
  std::vector<Result> serve(rl::Actor& latest);

 private:
  void act(rl::Actor& actor, const std::vector<Environment*>& ready) const;

  Environment::Shared shared_;
  std::filesystem::path logs_;
  rl::CommandTemplate command_;
  Process::Launch launch_;
  std::string mark_;  // tells this run's tags from those of an earlier one at the same address
  Index started_ = 0;
  std::vector<std::unique_ptr<Environment>> slots_;
};

}  // namespace whorl::app
