#include <whorl/core/check.h>
#include <whorl/nn/train/notice.h>
#include <whorl/nn/train/run_records.h>

namespace whorl::nn {
namespace {

namespace fs = std::filesystem;

/// Renames a checkpoint so that `list_checkpoints` no longer finds it.
void set_aside(const fs::path& path, const char* suffix) { fs::rename(path, fs::path(path) += suffix); }

}  // namespace

std::optional<Checkpoint> RunRecords::find_latest() {
  if (!has_folder()) return std::nullopt;
  group_.on_root([&] {
    if (options_.is_workflow) return;
    lock_.emplace(options_.folder).claim_if_used();
  });
  if (options_.restart) return std::nullopt;
  std::optional<Checkpoint> latest = latest_checkpoint(options_.folder, group_);
  if (!latest) return std::nullopt;
  damaged_ = latest->damaged;
  for (const fs::path& path : damaged_) {
    detail::notify(options_, fmt::format("Warning: {} is damaged, so the run goes on from {}.", path.string(),
                                         latest->path.filename().string()));
  }
  return latest;
}

Index RunRecords::open(Index step) {
  if (!has_folder()) return -1;
  group_.on_root([&] {
    if (lock_) lock_->claim();
    for (const fs::path& path : damaged_) set_aside(path, ".damaged");
    if (options_.restart) {
      for (const fs::path& path : list_checkpoints(options_.folder)) fs::remove(path);
    }
    metrics_.emplace(options_.folder, step);
  });
  return group_.broadcast(metrics_ ? metrics_->validated_step() : -1);
}

void RunRecords::log_step(const Progress& progress, const std::string& checksum) {
  group_.on_root([&] {
    if (metrics_) metrics_->log_step(progress, checksum);
  });
}

void RunRecords::log_validation(const Progress& progress, double loss) {
  group_.on_root([&] {
    if (metrics_) metrics_->log_validation(progress, loss);
  });
}

void RunRecords::save(RunPosition position, const std::map<std::string, std::string>& metadata) {
  if (!has_folder()) return;
  if (metrics_) metrics_->flush_to_disk();
  save_checkpoint(options_.folder, training_, position, metadata, group_);
}

bool RunRecords::discard_latest() {
  bool has_earlier = false;
  group_.on_root([&] {
    const std::vector<fs::path> all = list_checkpoints(options_.folder);
    has_earlier = all.size() > 1;
    if (has_earlier) set_aside(all.back(), ".diverged");
  });
  if (!group_.broadcast(has_earlier)) return false;
  if (auto earlier = latest_checkpoint(options_.folder, group_))
    load_checkpoint(std::move(*earlier), training_, group_);
  return true;
}

}  // namespace whorl::nn
