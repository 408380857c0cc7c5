#include <sys/file.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/output_paths.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {

namespace fs = std::filesystem;

std::optional<Metadata> RunFolder::earlier_run(const dist::Group& group) const {
  if (const std::optional<nn::Checkpoint> latest = nn::latest_checkpoint(path_, group))
    return latest->contents.metadata;
  group.on_root([&] {
    // A run that died before its first checkpoint has left a status, and nothing worth keeping.
    const bool died_early =
        fs::exists(status()) && io::read_text(status()).starts_with("{\n  \"format_version\"") && !fs::exists(model());
    for (const char* name : {"model.safetensors", "best.safetensors", "config.toml", "metrics.jsonl", "status.json",
                             "report.html", "pod.safetensors", "marks.json"}) {
      require(died_early || !fs::exists(path_ / name),
              "{} holds a {}, but no checkpoint to continue from. Choose another {}, or replace it with {}.",
              path_.string(), name, "out"_option, "overwrite"_option);
    }
  });
  return std::nullopt;
}

void RunFolder::require_not_replaced(const std::string& input) const {
  std::vector<fs::path> replaced = nn::list_checkpoints(path_);
  replaced.insert(replaced.end(), {model(), best()});
  for (const fs::path& file : replaced) {
    std::error_code absent;
    require(!fs::equivalent(file, input, absent), "{} would remove {}, which this command reads. Choose another {}.",
            "overwrite"_option, input, "out"_option);
  }
}

void RunFolder::lock() {
  std::FILE* file = std::fopen((path_ / ".lock").c_str(), "ae");
  if (file == nullptr) return;  // a folder that cannot be written to says so later
  lock_.reset(file, std::fclose);
  if (flock(fileno(file), LOCK_EX | LOCK_NB) == 0) return;
  require(errno != EWOULDBLOCK, "Another job is training in {}. Wait for it, or choose another {}.", path_.string(),
          "out"_option);
  if (warn_)
    warn_(fmt::format("Warning: the file system of {} has no locks, so nothing keeps a second job out of it.",
                      path_.string()));
}

void RunFolder::claim_if_used() {
  std::error_code ignored;
  was_used_ = fs::exists(path_ / ".lock", ignored) || !nn::list_checkpoints(path_).empty();
  if (was_used_) lock();
}

void RunFolder::claim() {
  make_out_folder(path_);
  if (!was_used_) {
    lock();
    require(nn::list_checkpoints(path_).empty(), "Another job has just trained in {}. Choose another {}.",
            path_.string(), "out"_option);
  }
  for (const char* name : {"checkpoint-", "model.", "best.", "status.", "config.", "metrics.", "data.index", "profile.",
                           "report.", "pod.", "marks.", "events."}) {
    io::remove_unfinished_files(path_ / name);
  }
}

void RunFolder::begin(const std::string& config, bool fresh) const {
  write_status({.status = "running", .reason = "It has started, and has not ended unless it was killed."});
  if (fresh) fs::remove(pod());
  if (fresh) fs::remove(marks());
  if (fresh && fs::remove(model())) {
    fs::remove(profile());
    fs::remove(trace());
  }
  fs::remove(report());
  io::write_atomically(this->config(), config);
}

void RunFolder::write_index(const std::string& bytes) const { io::write_atomically(index(), bytes); }

void RunFolder::write_status(const RunStatus& status) const {
  Json json{{"format_version", 1}, {"status", status.status}, {"reason", status.reason}};
  if (status.step) json["step"] = *status.step;
  if (!status.cause.empty()) json["cause"] = status.cause;
  if (status.validation_vrmse) json["val_vrmse"] = *status.validation_vrmse;
  io::write_atomically(this->status(), to_text(json));
}

void RunFolder::record_failure(const std::string& reason, std::optional<Index> step) const {
  try {
    write_status({.status = "failed", .reason = reason, .step = step});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

RunStatus RunFolder::read_status() const {
  if (!fs::exists(status())) return {};
  Json json = Json::parse(io::read_text(status()), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return {};
  RunStatus stored{
      .status = json.value("status", ""), .reason = json.value("reason", ""), .cause = json.value("cause", "")};
  if (json["step"].is_number()) stored.step = json["step"].get<Index>();
  if (json["val_vrmse"].is_number()) stored.validation_vrmse = json["val_vrmse"].get<double>();
  return stored;
}

}  // namespace whorl::workflows
