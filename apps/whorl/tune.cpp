#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/options/case_file.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/search/search_state.h>
#include <whorl/workflows/search/settings.h>
#include <whorl/workflows/search/worker.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/say.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/support/timing.h>

#include <whorl/workflows/runs/training_recipe.h>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

namespace whorl::app {
namespace {

namespace fs = std::filesystem;

constexpr auto poll_interval = std::chrono::milliseconds(20);

/// Refuses a search in which none of many draws can train, since the fault then lies in what they share. Returns the
/// fraction to hold out, which must have room for the longest window.
std::optional<double> try_draws(const TrainSettings& shared, const Space& space, const io::Dataset& data) {
  constexpr Index tries = 32;
  std::optional<TrainSettings> widest;
  for (Index trial = 0; trial < tries && (!widest || shared.task_name == "next-step"); ++trial) {
    try {
      TrainSettings drawn = space.settings_of(trial, shared);
      drawn.pause_at = 1;
      drawn.resolve(data, {});
      drawn.architecture(data);
      if (!widest) split_data(drawn, data, {});
      if (!widest || drawn.validation > widest->validation) widest = drawn;
    } catch (const InputError&) {
      if (!widest && trial + 1 == tries) throw;
    }
  }
  return widest ? widest->validation : std::nullopt;
}

Words identity_of(SearchSettings settings, const Space& space, const io::Dataset& data) {
  Words identity{"the data " + data.fingerprint(), fmt::format("--rungs {}", settings.rungs),
                 fmt::format("--reduction {}", settings.reduction)};
  for (const Dimension& dimension : space.dimensions) identity.push_back(dimension.describe());
  for (const OptionGroup& group : settings.shared.recorded()) {
    if (group.title == "Machine" || group.title == "Records") continue;
    for (const Option& flag : group.options) {
      const std::string value = to_string(flag.get());
      if (flag.name != "data" && !value.empty()) identity.push_back(fmt::format("--{} {}", flag.name, value));
    }
  }
  return identity;
}

class Search {
 public:
  Search(const dist::World& world, const SearchSettings& settings, SearchState search_state, Machine machine,
         Device device)
      : world_(world),
        settings_(settings),
        folder_(settings.shared.out),
        search_state_(std::move(search_state)),
        worker_(std::move(machine), device),
        trial_on_(world.size()) {}

  void run(const Stopwatch& clock) {
    open_folder();
    nn::pause_on({SIGINT, SIGTERM});
    for (;; std::this_thread::sleep_for(poll_interval)) {
      if (paused_by_.empty()) watch_for_pause(clock);
      const bool has_news = collect_outcomes();
      if (paused_by_.empty() && (has_news || is_idle())) hand_out_trials();
      if (is_idle()) break;
    }
    world_.on_root([&] { paused_by_.empty() ? finish() : pause(); });
  }

 private:
  fs::path file(const char* name) const { return folder_.path() / name; }
  bool is_idle() const { return std::ranges::none_of(search_state_.halving.trials, &Trial::is_running); }

  TrainSettings settings_of(Index trial, const fs::path& out) const {
    TrainSettings drawn = search_state_.space.settings_of(trial, settings_.shared);
    drawn.out = out;
    return drawn;
  }

  void open_folder() {
    std::string stored;
    world_.on_root([&] {
      folder_.claim_if_used();
      const bool is_a_search = fs::exists(folder_.search());
      for (const char* name : {"trials", "best.toml", "search.svg", "status.json"}) {
        require(is_a_search || !fs::exists(file(name)), "{} holds {}, but no search. Choose another --out.",
                folder_.path().string(), name);
      }
      require_inputs_kept();
      if (is_a_search && !settings_.shared.overwrite) stored = io::read_text(folder_.search());
    });
    stored = world_.broadcast(stored);
    if (!stored.empty()) search_state_.continue_from(stored, folder_.search());
    world_.on_root([&] {
      folder_.claim();
      io::remove_unfinished_files(file("search."));
      if (stored.empty()) {
        for (const char* name : {"trials", "best.toml", "search.svg"}) fs::remove_all(file(name));
      }
      save();
      fs::create_directory(file("trials"));
      folder_.write_status({.status = "running", .reason = "It has started, and has not ended unless it was killed."});
    });
    say(world_, fmt::format("{} {} over {}, {} at a time.", stored.empty() ? "Starting" : "Continuing",
                            count_of(settings_.trials, "trial"), count_of(settings_.rungs, "rung"), world_.size()));
  }

  void require_inputs_kept() const {
    const TrainSettings& shared = settings_.shared;
    for (const Words& inputs : {shared.data.paths, shared.val_data, Words{shared.init, settings_.case_path}}) {
      for (const std::string& input : inputs) {
        const fs::path within = input.empty()
                                    ? fs::path()
                                    : fs::weakly_canonical(fs::absolute(input))
                                          .lexically_relative(fs::weakly_canonical(fs::absolute(folder_.path())));
        require(within.empty() || (*within.begin() != "trials" && within != "best.toml"),
                "The search would replace {}, which this command reads. Choose another --out.", input);
      }
    }
  }

  void save() const { io::write_atomically(folder_.search(), to_text(search_state_.to_json())); }

  void watch_for_pause(const Stopwatch& clock) {
    const int signal = world_.max(nn::detail::take_pause_signal());
    const bool is_late = world_.broadcast(clock.seconds() >= settings_.shared.max_time.value_or(HUGE_VAL));
    if (signal == 0 && !is_late) return;
    paused_by_ = signal != 0 ? nn::detail::signal_name(signal) : "max-time";
    worker_.interrupt();
  }

  /// Whether there were any. An interrupted trial is simply handed out again.
  bool collect_outcomes() {
    const std::optional<Outcome> mine = world_.agree_on([&] { return worker_.poll(); });
    if (world_.max(mine ? 1 : 0) == 0) return false;
    const auto failures = world_.all_gather(mine ? mine->failure : "");
    const auto results = world_.all_gather(std::vector{
        mine ? Trial::Result{.step = mine->step, .vrmse = mine->vrmse.value_or(NAN)} : Trial::Result{.step = -1}});
    for (int rank = 0; rank < world_.size(); ++rank) {
      if (results[rank].step >= 0)
        record(std::exchange(trial_on_[rank], std::nullopt).value_or(0), results[rank], failures[rank]);
    }
    world_.on_root([&] { save(); });
    return true;
  }

  void record(Index number, Trial::Result result, const std::string& failure) {
    Trial& trial = search_state_.halving.trials[number];
    trial.is_running = false;
    if (failure.empty() && std::isnan(result.vrmse)) return;
    trial.steps = std::max(trial.steps, result.step);
    trial.failure = failure;
    if (failure.empty()) trial.results.push_back(result);
    say(world_,
        fmt::format("Trial {} ({}): {}", number, search_state_.values_of(number),
                    failure.empty() ? fmt::format("VRMSE {:.4g} at step {}.", result.vrmse, result.step) : failure));
  }

  void hand_out_trials() {
    std::optional<Index> mine;
    for (int rank = 0; rank < world_.size(); ++rank) {
      if (trial_on_[rank]) continue;
      trial_on_[rank] = search_state_.halving.start_next();
      if (rank == world_.rank()) mine = trial_on_[rank];
    }
    world_.agree([&] {
      if (!mine) return;
      worker_.start(settings_of(*mine, file("trials") / fmt::format("{:04}", *mine)),
                    search_state_.halving.fraction_at(std::ssize(search_state_.halving.trials[*mine].results)));
    });
  }

  void pause() const {
    const std::string reason = fmt::format("Paused by {}{}. The same command goes on from here.",
                                           paused_by_ == "max-time" ? "--" : "", paused_by_);
    folder_.write_status({.status = "paused", .reason = reason, .cause = paused_by_});
    say(world_, reason);
    if (settings_.json) fmt::print("{}", to_text(search_state_.to_json()));
  }

  void finish() const {
    const Index best = search_state_.halving.ranking().front();
    if (const std::string& failure = search_state_.halving.trials[best].failure; !failure.empty()) {
      folder_.write_status({.status = "failed", .reason = "Every trial failed."});
      fail("Every trial failed. Trial {}: {} Mend the cause, and start afresh with --overwrite.", best, failure);
    }
    const std::string case_file = to_case_file(settings_of(best, file("best")).recorded());
    if (fs::exists(file("best")) && (!fs::exists(file("best.toml")) || io::read_text(file("best.toml")) != case_file))
      say(world_, fmt::format("Warning: {} holds an earlier winner. Train best.toml with another --out.",
                              file("best").string()));
    io::write_atomically(file("best.toml"), case_file);
    io::write_atomically(file("search.svg"), search_state_.plot());
    folder_.write_status({.status = "finished", .reason = "No trial is left to go on."});
    fmt::print("{}", settings_.json ? to_text(search_state_.to_json()) : search_state_.ranking_table());
    say(world_, fmt::format("The best run is {}/{:04}, and whorl train {} repeats it. See {}.", file("trials").string(),
                            best, file("best.toml").string(), file("search.svg").string()));
  }

  const dist::World& world_;
  const SearchSettings& settings_;
  RunFolder folder_;
  SearchState search_state_;
  Worker worker_;
  std::vector<std::optional<Index>> trial_on_;  // for each rank
  std::string paused_by_;
};

}  // namespace

void tune(const Invocation& invocation) {
  const Stopwatch clock;
  const dist::World& world = invocation.world;
  nn::pause_on({SIGUSR1});
  SearchSettings settings;
  if (!parse(invocation, settings.usage())) return;
  SearchState search_state{
      .space = world.agree_on([&] { return Space::read(settings.case_path, settings.shared.seed); }),
      .halving = {
          .rungs = settings.rungs, .reduction = settings.reduction, .trials = std::vector<Trial>(settings.trials)}};
  Machine machine = settings.shared.machine;
  const Device device = machine.claim(world);
  const io::Dataset data = open(settings.shared.data, world);
  world.agree([&] {
    search_state.space.require_unset_in(settings.shared);
    settings.shared.validation = try_draws(settings.shared, search_state.space, data);
    search_state.identity = identity_of(settings, search_state.space, data);
  });
  Search(world, settings, std::move(search_state), machine, device).run(clock);
}

}  // namespace whorl::app
