#include <whorl/core/check.h>
#include <whorl/io/atomic_file.h>
#include <whorl/nn/metrics_log.h>

#include <charconv>

namespace whorl::nn {
namespace {

constexpr std::string_view line_start = R"({"step": )";

/// False too for a line that a killed job left unfinished.
bool is_within(const std::string& line, Index steps) {
  if (!line.starts_with(line_start) || !line.ends_with('}')) return false;
  Index step = 0;
  std::from_chars(line.data() + line_start.size(), line.data() + line.size(), step);
  return step <= steps;
}

}  // namespace

MetricsLog::MetricsLog(const std::filesystem::path& folder, Index steps_taken) : path_(folder / "metrics.jsonl") {
  std::string kept;
  std::ifstream old(path_);
  for (std::string line; steps_taken > 0 && std::getline(old, line) && is_within(line, steps_taken);)
    kept += line + '\n';
  io::write_atomically(path_, kept);
  file_.open(path_, std::ios::app);
}

void MetricsLog::log_step(const Progress& progress) {
  append(fmt::format(R"({}{}, "epoch": {}, "loss": {:.9g}, "lr": {:.9g}, "seconds": {:.3f}}})", line_start,
                     progress.step, progress.epoch, progress.loss, progress.learning_rate, progress.seconds));
}

void MetricsLog::log_validation(const Progress& progress, double loss) {
  append(fmt::format(R"({}{}, "epoch": {}, "val_loss": {:.9g}, "seconds": {:.3f}}})", line_start, progress.step,
                     progress.epoch, loss, progress.seconds));
}

void MetricsLog::append(const std::string& line) {
  if (!(file_ << line << '\n' << std::flush)) fail("Cannot write to {}. Is the disk full?", path_.string());
}

}  // namespace whorl::nn
