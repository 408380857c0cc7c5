#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/runs/latent_of.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/search/search_inputs.h>
#include <whorl/workflows/search/search_state.h>
#include <whorl/workflows/search/trial_runner.h>
#include <whorl/workflows/search/tune_usage.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/support/timing.h>
#include <whorl/workflows/train/online_checks.h>
#include <whorl/workflows/train/pause_signals.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

namespace whorl::workflows {
namespace {

namespace fs = std::filesystem;

constexpr auto trial_poll_interval = std::chrono::milliseconds(20);

/// Refuses a search in which none of many draws can train, since the fault then lies in the shared options. Returns
/// the validation fraction for all trials, which must have room for the longest example that any draw makes.
std::optional<double> try_draws(const TrainOptions& shared, const Space& space, const io::Dataset& data) {
  constexpr Index tries = 32;
  std::optional<TrainPlan> widest;
  for (Index trial = 0; trial < tries && (!widest || widest->task_spec.steps_in_time()); ++trial) {
    try {
      TrainPlan drawn(space.options_of(trial, shared));
      drawn.records.pause_at = 1;
      adopt_autoencoder(drawn);
      drawn.resolve(data, {});
      drawn.architecture(data);
      if (!widest) split_data(drawn, data, {});
      if (!widest || drawn.samples.validation > widest->samples.validation) widest = drawn;
    } catch (const InputError&) {
      if (!widest && trial + 1 == tries) throw;
    }
  }
  return widest ? widest->samples.validation : std::nullopt;
}

/// Returns the lines that must stay the same for a search to be continued. search.json stores them. It begins with
/// the lines of the inputs, which stand in for the options in `paths`.
Words search_identity(TuneOptions options, const Space& space, Words identity, const Words& paths) {
  identity.push_back(fmt::format("{} {}", dashed("rungs"), options.rungs));
  identity.push_back(fmt::format("{} {}", dashed("reduction"), options.reduction));
  for (const Dimension& dimension : space.dimensions) identity.push_back(dimension.describe());
  const Usage usage = recorded_usage(options.shared);
  for (const OptionGroup& group : usage.groups) {
    if (!group.identifies_search) continue;
    for (const Option& option : group.options) {
      const std::string value = to_string(option.get());
      if (std::ranges::count(paths, option.name) == 0 && !value.empty())
        identity.push_back(fmt::format("{} {}", dashed(option.name), value));
    }
  }
  return identity;
}

void check_tune_options(TuneOptions options) {
  TrainOptions& shared = options.shared;
  require(!shared.online.enabled && !shared.records.pause_at && !shared.records.profile,
          "A search cannot take {}, {} or {}.", "online"_option, "pause-at"_option, "profile"_option);
  check(tune_usage(options));
  check_train_options(shared);
  resolve_online(shared);  // which refuses the other online options
}

/// Hands trials to the ranks and collects their outcomes. Every rank keeps the same state, and the root saves it.
class Search {
 public:
  Search(const Context& context, const TuneOptions& options, const SearchInputs& inputs, SearchState state,
         std::unique_ptr<TrialRunner> runner)
      : context_(context),
        world_(context.world),
        options_(options),
        inputs_(inputs),
        folder_(options.shared.records.out),
        state_(std::move(state)),
        runner_(std::move(runner)),
        trial_on_(world_.size()) {}

  TuneResult run(const Stopwatch& clock, PauseSignals& signals) {
    open_folder();
    signals.catch_interrupts();
    const double earlier = state_.halving.work_done();
    const double expected = state_.halving.work_expected() - earlier;
    ProgressMeter meter("Searching");
    try {
      for (;; std::this_thread::sleep_for(trial_poll_interval)) {
        if (paused_by_.empty()) watch_for_pause(clock);
        const bool has_outcomes = collect_outcomes();
        if (paused_by_.empty() && (has_outcomes || is_idle())) hand_out_trials();
        if (is_idle()) break;
        // Ranks that do not wait for each other may promote a few more trials than expected.
        if (has_outcomes && expected > 0)
          meter.reach(std::min((state_.halving.work_done() - earlier) / expected, 0.99));
      }
    } catch (const std::exception& error) {
      if (world_.is_root()) folder_.record_failure(error.what(), std::nullopt);
      throw;
    }
    world_.on_root([&] { paused_by_.empty() ? finish() : pause(); });
    return result();
  }

 private:
  fs::path file(const char* name) const { return folder_.path() / name; }
  fs::path folder_of(Index trial) const { return file("trials") / fmt::format("{:04}", trial); }
  bool is_idle() const { return std::ranges::none_of(state_.halving.trials, &Trial::is_running); }

  TrainOptions options_of(Index trial, const fs::path& out) const {
    TrainOptions drawn = state_.space.options_of(trial, options_.shared);
    drawn.model.network_only = true;  // Trials that all applied the same POD could not be ranked.
    drawn.records.out = out;
    return drawn;
  }

  void open_folder() {
    std::string stored;
    world_.on_root([&] {
      folder_.claim_if_used();
      const bool is_a_search = fs::exists(folder_.search());
      for (const char* name : {"trials", "best.toml", "search.svg", "status.json"}) {
        require(is_a_search || !fs::exists(file(name)), "{} holds {}, but no search. Choose another {}.",
                folder_.path().string(), name, "out"_option);
      }
      require_inputs_kept();
      if (is_a_search && !options_.shared.records.overwrite) stored = io::read_text(folder_.search());
    });
    stored = world_.broadcast(stored);
    if (!stored.empty()) state_.continue_from(stored, folder_.search());
    world_.on_root([&] {
      folder_.claim();
      io::remove_unfinished_files(file("search."));
      io::remove_unfinished_files(file("trials/"));
      if (stored.empty()) {
        for (const char* name : {"trials", "best.toml", "search.svg"}) fs::remove_all(file(name));
      }
      save();
      fs::create_directory(file("trials"));
      folder_.write_status({.status = "running", .reason = "It has started, and has not ended unless it was killed."});
    });
    context_.say(fmt::format("{} {} over {}, {} at a time.", stored.empty() ? "Starting" : "Continuing",
                             count_of(options_.trials, "trial"), count_of(options_.rungs, "rung"), world_.size()));
  }

  void require_inputs_kept() const {
    const TrainOptions& shared = options_.shared;
    for (const Words& inputs :
         {shared.data.paths, shared.samples.val_data, Words{shared.model.init, options_.space_file}}) {
      for (const std::string& input : inputs) {
        const fs::path within = input.empty()
                                    ? fs::path()
                                    : fs::weakly_canonical(fs::absolute(input))
                                          .lexically_relative(fs::weakly_canonical(fs::absolute(folder_.path())));
        require(within.empty() || (*within.begin() != "trials" && within != "best.toml"),
                "The search would replace {}, which this command reads. Choose another {}.", input, "out"_option);
      }
    }
  }

  void save() const { io::write_atomically(folder_.search(), to_text(state_.to_json())); }

  void watch_for_pause(const Stopwatch& clock) {
    const int signal = world_.max(nn::detail::take_pause_signal());
    const bool is_late = world_.broadcast(clock.seconds() >= options_.shared.records.max_time.value_or(HUGE_VAL));
    if (signal == 0 && !is_late) return;
    paused_by_ = signal != 0 ? nn::detail::signal_name(signal) : "max-time";
    runner_->interrupt();
  }

  /// Returns whether any trial has ended. An interrupted trial is later handed out again.
  bool collect_outcomes() {
    const std::optional<TrialOutcome> mine = world_.agree_on([&] { return runner_->poll(); });
    if (world_.max(mine ? 1 : 0) == 0) return false;
    world_.on_root([&] { inputs_.require_unchanged(); });
    const auto failures = world_.all_gather(mine ? mine->failure : "");
    const auto results = world_.all_gather(std::vector{
        mine ? Trial::Result{.step = mine->step, .vrmse = mine->vrmse.value_or(NAN), .rollout = mine->rollout}
             : Trial::Result{.step = -1}});
    for (int rank = 0; rank < world_.size(); ++rank) {
      if (results[rank].step >= 0)
        record(std::exchange(trial_on_[rank], std::nullopt).value_or(0), results[rank], failures[rank]);
    }
    world_.on_root([&] { save(); });
    return true;
  }

  void record(Index number, Trial::Result result, const std::string& failure) {
    Trial& trial = state_.halving.trials[number];
    trial.is_running = false;
    if (failure.empty() && std::isnan(result.vrmse)) return;
    trial.steps = std::max(trial.steps, result.step);
    trial.failure = failure;
    if (failure.empty()) trial.results.push_back(result);
    context_.say(fmt::format("Trial {} ({}): {}", number, state_.values_of(number),
                             failure.empty() ? fmt::format("VRMSE {:.4g} at step {}{}.", result.vrmse, result.step,
                                                           remark_on(result.rollout))
                                             : failure));
  }

  void hand_out_trials() {
    std::optional<Index> mine;
    for (int rank = 0; rank < world_.size(); ++rank) {
      if (trial_on_[rank]) continue;
      trial_on_[rank] = state_.halving.start_next();
      if (rank == world_.rank()) mine = trial_on_[rank];
    }
    world_.agree([&] {
      if (!mine) return;
      runner_->start(options_of(*mine, folder_of(*mine)),
                     state_.halving.fraction_at(std::ssize(state_.halving.trials[*mine].results)));
    });
  }

  void pause() const {
    const std::string reason = fmt::format("Paused by {}. The same command goes on from here.",
                                           paused_by_ == "max-time" ? to_string("max-time"_option) : paused_by_);
    folder_.write_status({.status = "paused", .reason = reason, .cause = paused_by_});
    context_.say(reason);
  }

  void finish() const {
    const Index best = state_.halving.ranking().front();
    if (const std::string& failure = state_.halving.trials[best].failure; !failure.empty()) {
      folder_.write_status({.status = "failed", .reason = "Every trial failed."});
      fail("Every trial failed. Trial {}: {} Mend the cause, and start afresh with {}.", best, failure,
           "overwrite"_option);
    }
    const std::string case_file = to_case_file(options_of(best, file("best")));
    if (fs::exists(file("best")) && (!fs::exists(file("best.toml")) || io::read_text(file("best.toml")) != case_file))
      context_.say(fmt::format("Warning: {} holds an earlier winner. Train best.toml with another {}.",
                               file("best").string(), "out"_option));
    io::write_atomically(file("best.toml"), case_file);
    io::write_atomically(file("search.svg"), state_.plot());
    folder_.write_status({.status = "finished", .reason = "No trial is left to go on."});
  }

  TuneResult result() const {
    TuneResult result{.paused_by = paused_by_, .json = to_text(state_.to_json())};
    if (!paused_by_.empty()) return result;
    const Index best = state_.halving.ranking().front();
    result.ranking = state_.ranking_table();
    result.best = TuneResult::Best{.trial = best,
                                   .validation_vrmse = state_.halving.trials[best].results.back().vrmse,
                                   .run = folder_of(best),
                                   .case_file = file("best.toml"),
                                   .plot = file("search.svg")};
    return result;
  }

  const Context& context_;
  const dist::World& world_;
  const TuneOptions& options_;
  const SearchInputs& inputs_;
  RunFolder folder_;
  SearchState state_;
  std::unique_ptr<TrialRunner> runner_;
  std::vector<std::optional<Index>> trial_on_;  ///< The trial that each rank is running.
  std::string paused_by_;
};

}  // namespace

TuneResult tune(const Context& context, const TuneOptions& options) {
  const WorkListener listener = context.listen();
  const Stopwatch clock;
  const dist::World& world = context.world;
  PauseSignals signals;
  check_tune_options(options);
  SearchState state{
      .space = world.agree_on([&] { return Space::read(options.space_file, options.shared.batch.seed); }),
      .halving = {
          .rungs = options.rungs, .reduction = options.reduction, .trials = std::vector<Trial>(options.trials)}};
  Machine machine = options.shared.machine;
  const MachineScope machine_scope(world, machine);
  const Device device = machine.claim(world);
  world.agree([&] { state.space.require_unset_in(options.shared); });
  const SearchInputs inputs(options.shared, world);
  TuneOptions resolved = options;
  std::unique_ptr<TrialRunner> runner;
  world.agree([&] {
    resolved.shared.samples.validation = try_draws(options.shared, state.space, inputs.data());
    state.identity = search_identity(resolved, state.space, inputs.identity(), {"data", "val-data", "init"});
    state.version_1_identity = [&resolved, &inputs, space = state.space] {
      return search_identity(resolved, space, {"the data " + inputs.data().version_1_fingerprint()}, {"data"});
    };
    runner = std::make_unique<TrialRunner>(options.program, machine, device);
  });
  return Search(context, resolved, inputs, std::move(state), std::move(runner)).run(clock, signals);
}

}  // namespace whorl::workflows
