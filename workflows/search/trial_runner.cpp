#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/log_file.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/search/trial_runner.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

namespace whorl::workflows {
namespace {

std::filesystem::path find_whorl_program(const std::string& name) {
  const auto can_run = [](const std::filesystem::path& file) {
    return access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file);
  };
  if (name.find('/') == std::string::npos) {
    const char* search_path = std::getenv("PATH");
    std::istringstream folders(search_path != nullptr ? search_path : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (std::filesystem::path file = std::filesystem::path(folder) / name; can_run(file)) return file;
    }
  } else if (can_run(name)) {
    return name;
  }
  fail<InputError>("Cannot find the program {}, which runs the trials. Set {} to the path of whorl.", name,
                   "program"_option);
}

/// Returns whether an error of `whorl train` is due to the disk, to the inputs' files or to another job.
bool is_from_outside(const std::string& error) {
  constexpr std::array phrases{"Cannot write",     "Cannot read",        "Cannot make the folder",
                               "filesystem error", "Another job",        "lost its lock",
                               "holds a run",      "while it was in use"};
  return std::ranges::any_of(phrases, [&](const char* phrase) { return error.find(phrase) != std::string::npos; });
}

}  // namespace

TrialRunner::TrialRunner(const std::string& program, Machine machine, Device device)
    : program_(find_whorl_program(program)), machine_(std::move(machine)), device_(device) {}

void TrialRunner::start(const TrainOptions& options, double fraction) {
  run_ = std::filesystem::absolute(options.records.out);
  fraction_ = fraction;
  was_repeated_ = false;
  io::write_atomically(run_ + ".toml", to_case_file(options));
  launch();
}

/// The case file repeats the whole trial on any machine, so what applies to this attempt alone is passed beside it.
void TrialRunner::launch() {
  const Words arguments{"train",
                        run_ + ".toml",
                        dashed("pause-at"),
                        fmt::format("{}", fraction_),
                        dashed("no-report"),
                        dashed("device"),
                        machine_.device,
                        dashed("threads"),
                        std::to_string(machine_.threads.value_or(1))};
  process_.emplace(program_, arguments, device_, run_ + ".log");
}

void TrialRunner::interrupt() const {
  if (process_) process_->send(SIGUSR1);
}

/// Returns the log's last error message, unless there is none or it is cut short.
std::optional<std::string> TrialRunner::error_in_log() const {
  const std::string log = io::read_text(run_ + ".log");
  const std::size_t start = log.rfind("Error: ");
  const std::size_t end = log.find('\n', start);
  if (end == std::string::npos) return std::nullopt;
  return log.substr(0, end).substr(start + std::strlen("Error: "));
}

std::string TrialRunner::failure_from(const std::optional<std::string>& error, int status) const {
  if (!error) {
    // This throws if it is the log that cannot be written.
    const std::string log = run_ + ".log";
    io::LogFile(log, io::read_text(log)).append(fmt::format("\nThe trial ended with the exit status {}.\n", status));
    return fmt::format("It failed. See {}.", log);
  }
  // The advice that follows is for someone who runs the trial by hand.
  const std::size_t stop = error->find(". ");
  std::string cause = error->substr(0, stop == std::string::npos ? stop : stop + 1);
  if (is_from_outside(*error))
    fail("The search has stopped at the trial in {}. {} Once that is mended, the same command goes on.", run_, cause);
  return cause;
}

std::optional<TrialOutcome> TrialRunner::poll() {
  const std::optional<Process::Ending> ending = process_ ? process_->poll() : std::nullopt;
  if (!ending) return std::nullopt;
  process_.reset();
  // A whole job that is being killed loses its processes in any order, which is no trial's fault. And a trial that
  // gives no reason may have had no room for one. So try once more.
  const std::optional<std::string> error = ending->status != 0 ? error_in_log() : std::nullopt;
  if ((ending->signal == SIGKILL || (ending->status != 0 && !error)) && !std::exchange(was_repeated_, true)) {
    launch();
    return std::nullopt;
  }

  const RunStatus status = RunFolder(run_).read_status();
  TrialOutcome outcome{.step = status.step.value_or(0)};
  if (ending->signal == SIGKILL) {
    outcome.failure = "It was killed twice, as the system does to a process that runs it out of memory.";
  } else if (ending->signal == SIGUSR1 || ending->signal == SIGTERM || ending->signal == SIGINT ||
             ending->signal == SIGHUP) {
    return outcome;
  } else if (ending->signal != 0) {
    outcome.failure = fmt::format("It was ended by a signal: {}.", strsignal(ending->signal));
  } else if (ending->status != 0) {
    outcome.failure = failure_from(error, ending->status);
  } else if (!status.cause.starts_with("SIG")) {
    constexpr double diverged = 1000;  // times the error of guessing the mean
    const double vrmse = status.validation_vrmse.value_or(NAN);
    if (vrmse < diverged) {
      outcome.vrmse = vrmse;
      outcome.rollout = rollout_outcome_named(status.validation_rollout);
    } else {
      outcome.failure = std::isnan(vrmse) ? "Its validation VRMSE is not a number."
                                          : fmt::format("It diverged, to a VRMSE of {:.2g}.", vrmse);
    }
  }
  return outcome;
}

}  // namespace whorl::workflows
