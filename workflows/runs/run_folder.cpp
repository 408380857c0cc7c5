#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/workflows/runs/kept_models.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/json.h>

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
    for (const char* name :
         {"model.safetensors", "best.safetensors", "latest.safetensors", "config.toml", "metrics.jsonl", "status.json",
          "report.html", "pod.safetensors", "marks.json", "validation.safetensors"}) {
      require(died_early || !fs::exists(path_ / name),
              "{} holds a {}, but no checkpoint to continue from. Choose another {}, or replace it with {}.",
              path_.string(), name, "out"_option, "overwrite"_option);
    }
  });
  return std::nullopt;
}

void RunFolder::require_not_replaced(const std::string& input) const {
  std::vector<fs::path> replaced = nn::list_checkpoints(path_);
  replaced.insert(replaced.end(), {model(), best(), latest()});
  for (const fs::path& file : replaced) {
    std::error_code absent;
    require(!fs::equivalent(file, input, absent), "{} would remove {}, which this command reads. Choose another {}.",
            "overwrite"_option, input, "out"_option);
  }
}

void RunFolder::begin(const std::string& config, bool fresh) const {
  keep_version_1_models(path_);
  write_status({.status = "running", .reason = "It has started, and has not ended unless it was killed."});
  if (fresh) fs::remove(pod());
  if (fresh) fs::remove(dmd());
  if (fresh) fs::remove(marks());
  if (fresh) fs::remove(validation());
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
  if (status.best_step) json["best_step"] = *status.best_step;
  if (!status.cause.empty()) json["cause"] = status.cause;
  if (status.validation_vrmse) json["val_vrmse"] = *status.validation_vrmse;
  if (!status.validation_rollout.empty()) json["val_rollout"] = status.validation_rollout;
  io::write_atomically(this->status(), to_text(json));
}

void RunFolder::record_failure(const std::string& reason, std::optional<Index> step) const {
  try {
    write_status({.status = "failed", .reason = reason, .step = step});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

std::string RunStatus::describe_unfinished() const {
  if (status.empty() || status == "finished") return "";
  std::string state = "it is still training, or was killed";
  if (status != "running") state = status == "paused" ? "it was paused" : "it failed";
  if (status != "running" && step) state += fmt::format(" at step {}", *step);
  return fmt::format(
      "This run is unfinished: {}. These are the errors of its model so far. The same train command "
      "continues a run that has stopped.",
      state);
}

RunStatus RunFolder::read_status() const {
  if (!fs::exists(status())) return {};
  Json json = Json::parse(io::read_text(status()), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return {};
  RunStatus stored{
      .status = json.value("status", ""), .reason = json.value("reason", ""), .cause = json.value("cause", "")};
  if (json["step"].is_number()) stored.step = json["step"].get<Index>();
  if (json["best_step"].is_number()) stored.best_step = json["best_step"].get<Index>();
  if (json["val_vrmse"].is_number()) stored.validation_vrmse = json["val_vrmse"].get<double>();
  stored.validation_rollout = json.value("val_rollout", "");
  return stored;
}

}  // namespace whorl::workflows
