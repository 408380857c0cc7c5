#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/nn/modules/weights.h>
#include <whorl/nn/train/run_records.h>

#include <charconv>

namespace whorl::nn {
namespace {

namespace fs = std::filesystem;

/// Renames a checkpoint so that `list_checkpoints` no longer finds it.
void set_aside(const fs::path& path, const char* suffix) { fs::rename(path, fs::path(path) += suffix); }

}  // namespace

RunPosition RunRecords::resume() {
  if (!has_folder() || options_.restart) return {};
  std::optional<Checkpoint> latest = latest_checkpoint(options_.folder, group_);
  if (!latest) return {};
  damaged_ = latest->damaged;
  for (const fs::path& path : damaged_) {
    const std::string warning = fmt::format("Warning: {} is damaged, so the run goes on from {}.", path.string(),
                                            latest->path.filename().string());
    options_.on_notice ? options_.on_notice(warning) : fmt::print(stderr, "{}\n", warning);
  }
  return load_checkpoint(std::move(*latest), model_, optimizer_, group_);
}

bool RunRecords::open(Index step) {
  if (!has_folder()) return false;
  group_.on_root([&] {
    fs::create_directories(options_.folder);
    for (const fs::path& path : damaged_) set_aside(path, ".damaged");
    if (options_.restart) {
      for (const fs::path& path : list_checkpoints(options_.folder)) fs::remove(path);
      fs::remove(best_path());
    }
    metrics_.emplace(options_.folder, step);
    best_loss_ = stored_best_loss();
  });
  return group_.broadcast(metrics_ && metrics_->validated_step() == step);
}

// The best loss is stored with the best model, since that may be newer than the latest checkpoint.
std::optional<double> RunRecords::stored_best_loss() const {
  try {
    std::map<std::string, std::string> metadata = io::read_safetensors(best_path()).metadata;
    const std::string& text = metadata["val_loss"];
    double loss = 0;
    const bool is_number = std::from_chars(text.data(), text.data() + text.size(), loss).ec == std::errc();
    return is_number && metadata["validation"] == options_.validation_name ? std::optional(loss) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void RunRecords::log_step(const Progress& progress, const std::string& checksum) {
  group_.on_root([&] {
    if (metrics_) metrics_->log_step(progress, checksum);
  });
}

void RunRecords::log_validation(const Progress& progress, double loss) {
  group_.on_root([&] {
    if (!metrics_) return;
    if (!best_loss_ || loss < *best_loss_) {
      io::TensorFile best = export_weights(model_);
      best.metadata.insert(options_.model_metadata.begin(), options_.model_metadata.end());
      best.metadata["step"] = std::to_string(progress.step);
      best.metadata["val_loss"] = fmt::format("{}", loss);
      best.metadata["validation"] = options_.validation_name;
      io::write_safetensors(best_path(), best);
      best_loss_ = loss;
    }
    metrics_->log_validation(progress, loss);
  });
}

void RunRecords::save(RunPosition position) {
  if (!has_folder()) return;
  if (metrics_) metrics_->flush_to_disk();
  save_checkpoint(options_.folder, model_, optimizer_, position, options_.checkpoint_metadata, group_);
  if (options_.on_checkpoint && position.step > 0) group_.on_root(options_.on_checkpoint);
}

void RunRecords::discard_latest() {
  bool has_earlier = false;
  group_.on_root([&] {
    const std::vector<fs::path> all = list_checkpoints(options_.folder);
    has_earlier = all.size() > 1;
    if (has_earlier) set_aside(all.back(), ".diverged");
  });
  if (!group_.broadcast(has_earlier)) return;
  if (auto earlier = latest_checkpoint(options_.folder, group_))
    load_checkpoint(std::move(*earlier), model_, optimizer_, group_);
  if (options_.on_checkpoint) group_.on_root(options_.on_checkpoint);
}

}  // namespace whorl::nn
