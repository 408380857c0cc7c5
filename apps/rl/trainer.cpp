#include <whorl/apps/rl/episode_queue.h>
#include <whorl/apps/rl/input_files.h>
#include <whorl/apps/rl/report.h>
#include <whorl/apps/rl/solver_pool.h>
#include <whorl/apps/rl/trainer.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/optim/schedule.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/options/case_file.h>
#include <whorl/workflows/support/text.h>

#include <future>
#include <thread>

namespace whorl::rl {

using workflows::Context;
using workflows::count_of;
using workflows::format_duration;
using workflows::is_closure_run;
using workflows::Metadata;
using workflows::RunFolder;
using workflows::RunStatus;
using workflows::Stopwatch;
using workflows::to_case_file;

namespace {

namespace fs = std::filesystem;

/// How many times an episode is tried before it is given up.
constexpr Index most_tries = 5;

Score mean_of(const std::map<std::string, Score>& scores) {
  const auto count = static_cast<double>(scores.size());
  Score mean{.spectrum = std::vector<double>(scores.begin()->second.spectrum.size())};
  for (const auto& [start, score] : scores) {
    mean.total += score.total / count;
    mean.mean_cs += score.mean_cs / count;
    mean.cs_spread += score.cs_spread / count;
    for (std::size_t k = 0; k < mean.spectrum.size(); ++k) mean.spectrum[k] += score.spectrum.at(k) / count;
  }
  return mean;
}

/// Runs one iteration of the learner on a thread of its own, so that the solvers are served meanwhile.
class Update {
 public:
  Update(Learner& learner, EpisodeQueue::Batch batch, const Random& order, int threads) : batch_(std::move(batch)) {
    std::packaged_task<Losses(std::stop_token)> task([this, &learner, order, threads](const std::stop_token& stop) {
      host::set_threads(threads);
      return learner.learn(batch_.episodes, order, stop);
    });
    losses_ = task.get_future();
    thread_ = std::jthread(std::move(task));
  }

  bool is_done() const { return losses_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }
  Iteration outcome() {
    return {.mean_return = batch_.mean_return, .mean_cs = batch_.mean_cs, .losses = losses_.get()};
  }

 private:
  EpisodeQueue::Batch batch_;
  std::future<Losses> losses_;
  std::jthread thread_;
};

class Trainer {
 public:
  /// Checks the settings against any earlier run, without changing the folder.
  Trainer(const Context& context, Settings& settings, Device device, const Stopwatch& clock)
      : context_(context),
        settings_(settings),
        clock_(clock),
        folder_(settings.out),
        reference_(settings.read_reference()),
        identity_(settings.identity(reference_, [&](const std::string& name) { return inputs_.fingerprint(name); })),
        random_(settings.seed),
        learner_(settings.mesh, settings.ppo, device, settings.seed) {
    require(!fs::exists(folder_.search()), "{} holds a search. Choose another --out.", settings.out);
    folder_.claim_if_used();
    const std::optional<Metadata> earlier = settings.overwrite ? std::nullopt : folder_.earlier_run({});
    if (earlier && !failed_at_start(*earlier)) resume(*earlier);
    require(iteration_ <= settings.iterations, "{} has already taken {}, which is more than --iterations.",
            settings.out, count_of(iteration_, "iteration"));
    actor_ = learner_.copy_of_actor();
  }

  void run() {
    const std::unique_ptr<io::Store> store = settings_.store.open(context_.callbacks.on_message);
    open_folder();
    MetricsLog metrics(folder_.metrics(), is_resumed_ ? iteration_ : -1);
    try {
      metrics.drop_skipped_lines();
      if (!is_resumed_) save_checkpoint();
      save_model();
      SolverPool solver_pool({.context = context_, .settings = settings_, .reference = reference_, .store = *store},
                             folder_.path() / "solvers");
      work(solver_pool, metrics);
      write_closure_report(folder_, metrics, identity_, folder_.report());
    } catch (const std::exception& error) {
      folder_.record_failure(error.what(), iteration_);
      if (iteration_ > 0)
        context_.say(fmt::format("whorl report {} shows what was learned until now.", io::shell_word(settings_.out)));
      throw;
    }
    conclude(metrics);
  }

 private:
  /// Returns whether the earlier run failed before its first iteration. Such a run may restart with new settings.
  bool failed_at_start(const Metadata& earlier) const {
    const RunStatus last = folder_.read_status();
    return is_closure_run(earlier) && last.status == "failed" && last.step == 0;
  }

  void resume(const Metadata& earlier) {
    const char* advice = "Choose another --out, or replace the run with --overwrite.";
    require(is_closure_run(earlier), "{} holds a run that whorl rl did not start. {}", settings_.out, advice);
    const auto version = earlier.find("whorl_format_version");
    const bool is_version_1 = version != earlier.end() && version->second == "1";
    for (const auto& [flag, value] : is_version_1 ? settings_.identity(reference_, version_1_fingerprint) : identity_) {
      require(earlier.contains(flag) && earlier.at(flag) == value, "{} holds a run with another --{}. {}",
              settings_.out, flag, advice);
    }
    const nn::RunPosition position =
        nn::load_checkpoint(nn::latest_checkpoint(folder_.path(), {}).value_or(nn::Checkpoint{}),
                            {.model = learner_, .optimizers = {&learner_.optimizer()}}, {});
    learner_.set_updates(std::strtoll(earlier.at("updates").c_str(), nullptr, 10));
    iteration_ = position.step;
    earlier_seconds_ = position.seconds;
    is_resumed_ = true;
  }

  void open_folder() {
    nn::pause_on({SIGINT, SIGTERM});
    folder_.claim();
    folder_.begin(to_case_file(settings_.recorded()), /*fresh=*/!is_resumed_);
    if (!is_resumed_) {
      for (const fs::path& old : nn::list_checkpoints(folder_.path())) fs::remove(old);
    }
    context_.say(fmt::format("{} {} of {}, with {} at a time. The learner is on {}.",
                             is_resumed_ ? fmt::format("Continuing after {} of", iteration_) : "Starting",
                             count_of(settings_.iterations, "iteration"), count_of(settings_.episodes, "episode"),
                             count_of(settings_.environments.value_or(1), "solver"),
                             settings_.machine.device == "cuda" ? "the GPU" : "the CPU"));
  }

  double seconds() const { return earlier_seconds_ + clock_.seconds(); }

  void save_checkpoint() {
    Metadata metadata = identity_;
    metadata["updates"] = std::to_string(learner_.updates());
    nn::save_checkpoint(folder_.path(), {.model = learner_, .optimizers = {&learner_.optimizer()}},
                        {.step = iteration_, .seconds = seconds()}, metadata, {});
  }

  void save_model() const {
    io::TensorFile file = nn::export_weights(*actor_);
    file.metadata["closure_points"] = std::to_string(settings_.mesh.points);
    io::write_safetensors(folder_.model(), file);
  }

  void work(SolverPool& solver_pool, MetricsLog& metrics) {
    const int learner_threads = host::threads();
    host::set_threads(1);  // for the actor, which would otherwise spin on the solvers' cores
    EpisodeQueue episode_queue(settings_, iteration_);
    queue_evaluations(episode_queue, metrics);
    std::optional<Update> update;
    const WorkListener listener = context_.listen();
    ProgressMeter meter("Learning", settings_.iterations - iteration_);
    while (!is_paused()) {
      if (update && update->is_done()) {
        finish_iteration(update->outcome(), metrics);
        update.reset();
        meter.advance();
        queue_evaluations(episode_queue, metrics);
      }
      if (std::optional<EpisodeQueue::Batch> batch = update ? std::nullopt : episode_queue.take_batch()) {
        set_learning_rate();
        update.emplace(learner_, std::move(*batch), random_.fork("order").fork(iteration_), learner_threads);
      }
      for (std::optional<Episode> episode; solver_pool.has_room() && (episode = episode_queue.next());)
        solver_pool.start(std::move(*episode), random_.fork("noise").fork(iteration_));
      if (!update && solver_pool.is_idle()) return;
      for (EpisodeResult& result : solver_pool.serve(*actor_)) take(std::move(result), episode_queue, metrics);
    }
  }

  bool is_paused() {
    if (const int signal = nn::detail::take_pause_signal()) paused_by_ = nn::detail::signal_name(signal);
    if (clock_.seconds() >= settings_.max_time.value_or(HUGE_VAL)) paused_by_ = "max-time";
    return !paused_by_.empty();
  }

  void set_learning_rate() {
    using Decay = nn::Schedule::Decay;
    const nn::Schedule schedule{.decay = settings_.schedule == "cosine" ? Decay::cosine : Decay::constant};
    const double progress = static_cast<double>(iteration_) / static_cast<double>(settings_.iterations);
    learner_.optimizer().set_learning_rate(
        static_cast<float>(settings_.ppo.lr * schedule.factor(iteration_, progress)));
  }

  void queue_evaluations(EpisodeQueue& episode_queue, const MetricsLog& metrics) const {
    const bool is_last = iteration_ == settings_.iterations;
    for (const std::string& start : settings_.held_out_states) {
      if ((is_last || iteration_ % settings_.evaluate_every == 0) && !metrics.greedy.contains(iteration_))
        episode_queue.add({.kind = Episode::Kind::greedy, .start = start, .number = iteration_, .actor = actor_});
      for (const double constant : settings_.constant_values()) {
        if (is_last && !metrics.constants.contains(constant))
          episode_queue.add({.kind = Episode::Kind::constant, .start = start, .constant = constant});
      }
    }
  }

  void finish_iteration(Iteration done, MetricsLog& metrics) {
    done.number = iteration_ + 1;
    done.seconds = seconds();
    if (!std::isfinite(done.losses.policy + done.losses.value)) nn::fail_diverged(done.number);
    inputs_.require_unchanged();
    metrics.add(done);
    iteration_ = done.number;
    save_checkpoint();
    actor_ = learner_.copy_of_actor();
    save_model();
    context_.say(fmt::format("Iteration {} of {}: return {:.2f}, mean Cs {:.3f}, {}", iteration_, settings_.iterations,
                             done.mean_return, done.mean_cs, format_duration(done.seconds)));
  }

  void take(EpisodeResult result, EpisodeQueue& episode_queue, MetricsLog& metrics) {
    if (result.failure.empty() && result.episode.kind == Episode::Kind::training) {
      episode_queue.collect(std::move(result));
      return;
    }
    inputs_.require_unchanged();
    if (result.failure.empty()) {
      const Episode& episode = result.episode;
      std::map<std::string, Score>& scores = evaluations_[{episode.kind, episode.number, episode.constant}];
      scores[episode.start] = result.score;
      if (scores.size() < settings_.held_out_states.size()) return;
      result.score = mean_of(std::exchange(scores, {}));
    }
    metrics.add(result, iteration_);
    if (!result.failure.empty()) {
      retry(std::move(result), episode_queue);
    } else if (result.episode.kind == Episode::Kind::greedy) {
      context_.say(fmt::format("Held out, after {}: return {:.2f}", count_of(result.episode.number, "iteration"),
                               result.score.total));
    }
  }

  /// Queues a failed episode again, up to `most_tries` times. A flow may blow up under a poor closure, so the run goes
  /// on without a constant, or an intermediate policy's evaluation, that keeps failing.
  void retry(EpisodeResult failed, EpisodeQueue& episode_queue) const {
    Episode& episode = failed.episode;
    const bool is_needed =
        episode.kind == Episode::Kind::training ||
        (episode.kind == Episode::Kind::greedy && (episode.number == 0 || episode.number == settings_.iterations));
    const bool gives_up = ++episode.failures == most_tries;
    if (gives_up && is_needed) {
      fail("An episode from {} failed {} times. {} Once that is mended, the same command goes on.", episode.start,
           most_tries, failed.failure);
    }
    context_.say(fmt::format("Warning: {} {}", failed.failure,
                             gives_up ? "Its episode is left out." : "Another takes its place."));
    if (!gives_up) episode_queue.add(std::move(episode));
  }

  void conclude(const MetricsLog& metrics) const {
    const bool is_finished = paused_by_.empty();
    const std::string reason =
        is_finished ? "It has taken all its iterations."
                    : fmt::format("Paused by {}{} after {}. The same command goes on from there.",
                                  paused_by_ == "max-time" ? "--" : "", paused_by_, count_of(iteration_, "iteration"));
    folder_.write_status(
        {.status = is_finished ? "finished" : "paused", .reason = reason, .step = iteration_, .cause = paused_by_});
    context_.say(fmt::format("{} See {}.", is_finished ? metrics.verdict() : reason, folder_.report().string()));
    if (settings_.json) fmt::print("{}", metrics.summary());
  }

  const Context& context_;
  Settings& settings_;
  const Stopwatch& clock_;
  RunFolder folder_;
  Reference reference_;
  InputFiles inputs_;
  Metadata identity_;
  Random random_;
  Learner learner_;
  std::shared_ptr<Actor> actor_;
  /// The scores from each held-out state, until an evaluation has them all.
  std::map<std::tuple<Episode::Kind, Index, double>, std::map<std::string, Score>> evaluations_;
  Index iteration_ = 0;
  double earlier_seconds_ = 0;
  bool is_resumed_ = false;
  std::string paused_by_;
};

}  // namespace

void train(const Context& context, Settings& settings, Device device, const Stopwatch& clock) {
  Trainer(context, settings, device, clock).run();
}

}  // namespace whorl::rl
