// An RL environment: one solver process, which exchanges states and actions through the tensor store.
#pragma once

#include <whorl/apps/rl/episode.h>
#include <whorl/apps/rl/settings.h>
#include <whorl/io/store/store.h>
#include <whorl/workflows/support/context.h>
#include <whorl/workflows/support/process.h>
#include <whorl/workflows/support/timing.h>

namespace whorl::rl {

/// Runs one episode. Its keys in the store start with a tag that no other episode uses.
class Environment {
 public:
  /// What all environments of a run share.
  struct Shared {
    const workflows::Context& context;
    const Settings& settings;
    const Reference& reference;
    io::Store& store;
  };

  Environment(const Shared& shared, Episode episode, std::string tag, const workflows::Process::Launch& launch,
              Random noise);
  ~Environment();
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

  /// Reads the solver's next step if all of it has arrived. Returns a result once, when the episode ends or fails.
  std::optional<EpisodeResult> poll();

  /// Returns the key to wait for before the next `poll`, or nothing once the episode is over.
  std::optional<std::string> awaited_key() const;
  /// Returns the state that is waiting for actions, or an empty span.
  std::span<const float> state() const { return state_; }
  const Episode& episode() const { return result_.episode; }

  /// Sends the solver its actions. A training episode adds Gaussian noise to `means`, and a constant one ignores them.
  void act(std::span<const float> means);

  /// Asks the solver to exit, without waiting for it.
  void request_shutdown();
  bool is_gone() const { return is_over_ && ending_; }

 private:
  std::optional<std::string> missing_key() const;
  /// Reads one step, and returns whether it was the last. Throws an InputError if the solver breaks the protocol.
  bool receive();
  void take_state();
  void take_spectrum();
  std::string cause_of_exit() const;
  EpisodeResult conclude();

  Shared shared_;
  std::string tag_;
  std::filesystem::path log_;
  Random noise_;
  EpisodeResult result_;
  std::vector<float> state_;
  float first_velocity_ = 1;  // the largest magnitude in the first state, and at least 1
  Index steps_ = 0;
  double cs_sum_ = 0;
  double cs_squares_ = 0;
  bool is_over_ = false;
  bool is_shutting_down_ = false;
  workflows::Stopwatch silence_;
  std::unique_ptr<workflows::Process> process_;
  std::optional<workflows::Process::Ending> ending_;
};

}  // namespace whorl::rl
