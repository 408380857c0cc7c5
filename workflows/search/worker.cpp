#include <fmt/format.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/options/case_file.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/search/worker.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <utility>

namespace whorl::workflows {

void Worker::start(TrainSettings settings, double fraction) {
  run_ = std::filesystem::absolute(settings.out);
  fraction_ = fraction;
  was_killed_ = false;
  io::write_atomically(run_ + ".toml", to_case_file(settings.recorded()));
  launch();
}

void Worker::launch() {
  process_.emplace(Words{"train", run_ + ".toml", "--pause-at", fmt::format("{}", fraction_), "--no-report", "--device",
                         machine_.device, "--threads", std::to_string(machine_.threads.value_or(1))},
                   device_, run_ + ".log");
}

void Worker::interrupt() const {
  if (process_) process_->send(SIGUSR1);
}

std::string Worker::failure_in_log() const {
  const std::string log = io::read_text(run_ + ".log");
  const std::size_t error = log.rfind("Error: ");
  if (error == std::string::npos) return fmt::format("It failed. See {}.log.", run_);
  // The advice that follows is for someone who runs it by hand.
  const std::string message = log.substr(error + std::strlen("Error: "));
  const std::size_t stop = message.find(". ");
  return message.substr(0, std::min(stop == std::string::npos ? stop : stop + 1, message.find('\n')));
}

std::optional<Outcome> Worker::poll() {
  const std::optional<Process::Ending> ending = process_ ? process_->poll() : std::nullopt;
  if (!ending) return std::nullopt;
  process_.reset();
  // A whole job that is being killed loses its processes in any order, and that is no trial's fault.
  if (ending->signal == SIGKILL && !std::exchange(was_killed_, true)) {
    launch();
    return std::nullopt;
  }

  const RunStatus status = RunFolder(run_).read_status();
  Outcome outcome{.step = status.step.value_or(0)};
  if (ending->signal == SIGKILL) {
    outcome.failure = "It was killed twice, as the system does to a process that runs it out of memory.";
  } else if (ending->signal == SIGUSR1 || ending->signal == SIGTERM || ending->signal == SIGINT) {
    return outcome;
  } else if (ending->signal != 0) {
    outcome.failure = fmt::format("It was ended by a signal: {}.", strsignal(ending->signal));
  } else if (ending->status != 0) {
    outcome.failure = failure_in_log();
  } else if (!status.cause.starts_with("SIG")) {
    constexpr double astray = 1000;  // times the error of guessing the mean
    const double vrmse = status.validation_vrmse.value_or(NAN);
    if (vrmse < astray) {
      outcome.vrmse = vrmse;
    } else {
      outcome.failure = std::isnan(vrmse) ? "Its validation VRMSE is not a number."
                                          : fmt::format("It diverged, to a VRMSE of {:.2g}.", vrmse);
    }
  }
  return outcome;
}

}  // namespace whorl::workflows
