#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/train_usage.h>
#include <whorl/workflows/search/trial_runner.h>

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

}  // namespace

TrialRunner::TrialRunner(const std::string& program, Machine machine, Device device)
    : program_(find_whorl_program(program)), machine_(std::move(machine)), device_(device) {}

void TrialRunner::start(const TrainOptions& options, double fraction) {
  run_ = std::filesystem::absolute(options.records.out);
  fraction_ = fraction;
  was_killed_ = false;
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

std::string TrialRunner::failure_in_log() const {
  const std::string log = io::read_text(run_ + ".log");
  const std::size_t error = log.rfind("Error: ");
  if (error == std::string::npos) return fmt::format("It failed. See {}.log.", run_);
  // The advice that follows is for someone who runs the trial by hand.
  const std::string message = log.substr(error + std::strlen("Error: "));
  const std::size_t stop = message.find(". ");
  return message.substr(0, std::min(stop == std::string::npos ? stop : stop + 1, message.find('\n')));
}

std::optional<TrialOutcome> TrialRunner::poll() {
  const std::optional<Process::Ending> ending = process_ ? process_->poll() : std::nullopt;
  if (!ending) return std::nullopt;
  process_.reset();
  // A whole job that is being killed loses its processes in any order, which is no trial's fault. So try once more.
  if (ending->signal == SIGKILL && !std::exchange(was_killed_, true)) {
    launch();
    return std::nullopt;
  }

  const RunStatus status = RunFolder(run_).read_status();
  TrialOutcome outcome{.step = status.step.value_or(0)};
  if (ending->signal == SIGKILL) {
    outcome.failure = "It was killed twice, as the system does to a process that runs it out of memory.";
  } else if (ending->signal == SIGUSR1 || ending->signal == SIGTERM || ending->signal == SIGINT) {
    return outcome;
  } else if (ending->signal != 0) {
    outcome.failure = fmt::format("It was ended by a signal: {}.", strsignal(ending->signal));
  } else if (ending->status != 0) {
    outcome.failure = failure_in_log();
  } else if (!status.cause.starts_with("SIG")) {
    constexpr double diverged = 1000;  // times the error of guessing the mean
    const double vrmse = status.validation_vrmse.value_or(NAN);
    if (vrmse < diverged) {
      outcome.vrmse = vrmse;
    } else {
      outcome.failure = std::isnan(vrmse) ? "Its validation VRMSE is not a number."
                                          : fmt::format("It diverged, to a VRMSE of {:.2g}.", vrmse);
    }
  }
  return outcome;
}

}  // namespace whorl::workflows
