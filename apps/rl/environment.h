#pragma once

#include <whorl/apps/rl/episode.h>
#include <whorl/apps/rl/settings.h>
#include <whorl/io/store/store.h>
#include <whorl/workflows/support/process.h>
#include <whorl/workflows/support/timing.h>

namespace whorl::app {

using namespace workflows;

/// One solver's process and its keys, for one episode. No other ever has its tag.
class Environment {
 public:
  struct Shared {
    const RlSettings& settings;
    const rl::Reference& reference;
    io::Store& store;
  };

  Environment(const Shared& shared, Episode episode, std::string tag, const Process::Launch& launch, Random noise);
  ~Environment();
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

  /// Takes what the solver has sent, if all of it is there. Gives a result once, when the episode ends or fails.
  std::optional<Result> poll();

  /// The key whose arrival is next worth a `poll`.
  std::optional<std::string> awaited_key() const;
  /// The state that waits for actions, or none.
  std::span<const float> state() const { return state_; }
  const Episode& episode() const { return result_.episode; }

  /// In training, the actions are drawn round these.
  void act(std::span<const float> means);

  /// Asks the process to end, and does not wait for it.
  void dismiss();
  bool is_gone() const { return is_over_ && ending_; }

 private:
  std::optional<std::string> missing_key() const;
  /// Whether the episode is complete. Throws an InputError for whatever the solver does wrong.
  bool receive();
  void take_state();
  void take_spectrum();
  std::string cause_of_exit() const;
  Result conclude();

  Shared shared_;
  std::string tag_;
  std::filesystem::path log_;
  Random noise_;
  Result result_;
  std::vector<float> state_;
  float first_velocity_ = 1;  // the largest
  Index steps_ = 0;
  double cs_sum_ = 0;
  double cs_squares_ = 0;
  bool is_over_ = false;
  bool is_dismissed_ = false;
  Stopwatch silence_;
  std::unique_ptr<Process> process_;
  std::optional<Process::Ending> ending_;
};

}  // namespace whorl::app
