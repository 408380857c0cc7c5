// Runs many solvers at once, and answers their states with batched calls of the actor.
#pragma once

#include <whorl/apps/rl/command_template.h>
#include <whorl/apps/rl/environment.h>

namespace whorl::rl {

/// Use from the main thread only: a solver is killed when the thread that started it exits.
class SolverPool {
 public:
  SolverPool(const Environment::Shared& shared, std::filesystem::path logs);
  ~SolverPool();
  SolverPool(const SolverPool&) = delete;
  SolverPool& operator=(const SolverPool&) = delete;

  bool has_room() const;
  bool is_idle() const;
  void start(Episode episode, const Random& noise);

  /// Waits briefly for any solver, then sends actions to all that are ready, with one batch per actor. Returns the
  /// episodes that have ended.
  std::vector<EpisodeResult> serve(Actor& latest);

 private:
  void act(Actor& actor, const std::vector<Environment*>& ready) const;

  Environment::Shared shared_;
  std::filesystem::path logs_;
  CommandTemplate command_;
  workflows::Process::Launch launch_;
  std::string run_id_;  // tells this run's tags from those of an earlier run at the same address
  Index started_ = 0;
  std::vector<std::unique_ptr<Environment>> slots_;
};

}  // namespace whorl::rl
