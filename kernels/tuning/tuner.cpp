#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/standard_streams.h>
#include <whorl/kernels/tuning/benchmark.h>
#include <whorl/kernels/tuning/tuner.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace whorl::kernels {
namespace {

/// Increment this when a variant changes enough to invalidate cached choices.
constexpr int kernel_revision = 4;

std::string describe_call(const Table& table, const Call& call) {
  std::string text = fmt::format("{} {}", table.name(), fmt::join(call.signature.settings(call.args).numbers, ","));
  for (const Operand& operand : call.signature.operands(call.args)) {
    text += operand.present()
                ? fmt::format(" {}{}{}", operand.accumulate ? "+" : "", name_of(operand.dtype), operand.shape)
                : " -";
  }
  return text;
}

std::string describe(const Table& table, const Call& call) {
  return fmt::format("{}, {}, revision {}: {}", gpu_of(call.subject.device).name, find_gpus().libraries,
                     kernel_revision, describe_call(table, call));
}

/// Adds a line to the file that WHORL_TUNE_LOG names, if it names one. `outcome` is seconds, or why there are none.
void log_trial(const Table& table, const Call& call, const Table::Row& row, const std::string& outcome) {
  const char* path = std::getenv("WHORL_TUNE_LOG");
  if (path == nullptr || *path == '\0') return;
  std::ofstream log(path, std::ios::app);
  log << fmt::format("{}\t{}\t{}\n", describe_call(table, call), row.name, outcome) << std::flush;
  require(log.good(), "WHORL_TUNE_LOG names {}, which cannot be written.", path);
}

std::string_view fastest_that_agrees(Table& table, const Call& call) {
  const std::vector<Table::Row*> rows = table.candidates(call);
  const auto baseline = std::ranges::find_if(rows, [](const Table::Row* row) { return row->role != Role::ordinary; });
  if (baseline == rows.end()) return {};
  table.run(**baseline, call);  // still a dry run, in which a composite's own kernels are tuned
  if (rows.size() == 1) return (*baseline)->name;

  const DryRun::Pause pause;
  const Benchmark benchmark(table, call, **baseline);
  std::pair best{std::numeric_limits<double>::infinity(), (*baseline)->name};
  for (Table::Row* row : rows) {
    try {
      const std::string fault = row == *baseline ? "" : benchmark.check_against_baseline(*row);
      if (fault.empty()) {
        const double seconds = benchmark.seconds_of(*row, best.first);
        best = std::min(best, {seconds, row->name});
        log_trial(table, call, *row, fmt::format("{:.4g}", seconds));
      } else {
        log_trial(table, call, *row, fault);
        print_message("Warning: the variant {} is not used, since {}. Please report this. The call was {}", row->name,
                      fault, describe(table, call));
      }
    } catch (const OutOfMemory&) {
      log_trial(table, call, *row, "its workspace does not fit");
    }
  }
  return best.second;
}

}  // namespace

Tuner& Tuner::instance() {
  static Tuner tuner;
  return tuner;
}

Tuner::Tuner() {
  const char* variable = std::getenv("WHORL_TUNE");
  const std::string setting = variable != nullptr ? variable : "";
  require(setting.empty() || setting == "on" || setting == "off", "WHORL_TUNE must be on or off, not '{}'.", setting);
  if (!setting.empty()) enabled_ = setting == "on";
}

bool Tuner::is_enabled_for(Device device) const {
  return device.is_cuda() && enabled_.value_or(!gpu_of(device).is_emulated());
}

std::string Tuner::choice_for(Table& table, const Call& call) {
  if (!is_enabled_for(call.subject.device)) return {};
  const std::scoped_lock lock(mutex_);
  const std::string key = describe(table, call);
  if (const auto found = known_.find(key); found != known_.end()) return in_use_[key] = found->second;
  if (!DryRun::active()) return {};
  ++trials_;
  std::string choice;
  try {
    choice = fastest_that_agrees(table, call);
  } catch (const OutOfMemory&) {
    print_message("Warning: there is no room to try out {} on {}, so its usual variant runs unchecked.", table.name(),
                  call.subject.shape);
  }
  Pool::of(call.subject.device).trim();  // cuDNN allocates for itself, and cannot ask the pool to let go
  return in_use_[key] = known_[key] = choice;
}

Tuner::Choices Tuner::choices_in_use() const {
  const std::scoped_lock lock(mutex_);
  return in_use_;
}

void Tuner::learn(const Choices& choices, bool replace) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, variant] : choices) {
    if (replace || !known_.contains(key)) known_[key] = variant;
    if (replace) in_use_[key] = variant;
  }
}

void Tuner::forget() {
  const std::scoped_lock lock(mutex_);
  known_.clear();
  in_use_.clear();
}

}  // namespace whorl::kernels
