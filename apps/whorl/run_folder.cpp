#include <whorl/apps/whorl/output.h>
#include <whorl/apps/whorl/run_folder.h>
#include <whorl/core/check.h>
#include <whorl/io/atomic_file.h>
#include <whorl/io/safetensors.h>
#include <whorl/nn/checkpoint.h>
#include <whorl/nn/stored_variable.h>

#include <nlohmann/json.hpp>

namespace whorl::app {

namespace fs = std::filesystem;

std::optional<Metadata> RunFolder::earlier_run() const {
  const std::vector<fs::path> checkpoints = nn::list_checkpoints(path_);
  if (!checkpoints.empty()) {
    const io::TensorFile latest = io::read_safetensors(checkpoints.back());
    nn::check_format_version(latest, checkpoints.back());
    return latest.metadata;
  }
  // A run that died before its first checkpoint has left a status, and nothing worth keeping.
  const bool stillborn = fs::exists(path_ / "status.json") && !fs::exists(model());
  for (const char* name : {"model.safetensors", "config.toml", "metrics.jsonl"}) {
    require(stillborn || !fs::exists(path_ / name),
            "{} holds a {}, but no checkpoint to continue from. Choose another --out, or replace it with --overwrite.",
            path_.string(), name);
  }
  return std::nullopt;
}

void RunFolder::begin(const std::string& config, bool fresh) const {
  std::error_code error;
  fs::create_directories(path_, error);
  require(!error, "Cannot make the folder {} for --out: {}.", path_.string(), error.message());
  write_status("running", "It has started, and has not ended unless it was killed.", 0);
  if (fresh) fs::remove(model());
  io::write_atomically(path_ / "config.toml", config);
}

void RunFolder::write_status(const std::string& status, const std::string& reason, Index step) const {
  Json json{{"format_version", 1}, {"status", status}, {"reason", reason}};
  if (status != "running") json["step"] = step;
  io::write_atomically(path_ / "status.json", to_text(json));
}

}  // namespace whorl::app
