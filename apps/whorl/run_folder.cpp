#include <sys/file.h>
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
    io::TensorFile latest;
    try {
      latest = io::read_safetensors(checkpoints.back());
    } catch (const InputError& error) {
      fail<InputError>("{}{}", error.what(),
                       checkpoints.size() > 1 ? " Or delete it, to go on from the one before." : "");
    }
    nn::check_format_version(latest, checkpoints.back());
    return latest.metadata;
  }
  // A run that died before its first checkpoint has left a status, and nothing worth keeping.
  const fs::path status = path_ / "status.json";
  const bool stillborn =
      fs::exists(status) && io::read_text(status).starts_with("{\n  \"format_version\"") && !fs::exists(model());
  for (const char* name : {"model.safetensors", "config.toml", "metrics.jsonl", "status.json"}) {
    require(stillborn || !fs::exists(path_ / name),
            "{} holds a {}, but no checkpoint to continue from. Choose another --out, or replace it with --overwrite.",
            path_.string(), name);
  }
  return std::nullopt;
}

void RunFolder::require_not_replaced(const std::string& input) const {
  std::vector<fs::path> replaced = nn::list_checkpoints(path_);
  replaced.push_back(model());
  for (const fs::path& file : replaced) {
    std::error_code absent;
    require(!fs::equivalent(file, input, absent),
            "--overwrite would remove {}, which this command reads. Choose another --out.", input);
  }
}

void RunFolder::claim() {
  std::error_code error;
  fs::create_directories(path_, error);
  require(!error, "Cannot make the folder {} for --out: {}.", path_.string(), error.message());
  // A folder that cannot be written to says so later, and some cluster file systems have no locks.
  std::FILE* file = std::fopen((path_ / ".lock").c_str(), "ae");
  if (file == nullptr) return;
  lock_.reset(file, std::fclose);
  require(flock(fileno(file), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK,
          "Another job is training in {}. Wait for it, or choose another --out.", path_.string());
}

void RunFolder::begin(const std::string& config, bool fresh) const {
  write_status("running", "It has started, and has not ended unless it was killed.", 0);
  if (fresh && fs::remove(model())) {
    fs::remove(profile());
    fs::remove(trace());
  }
  io::write_atomically(path_ / "config.toml", config);
}

void RunFolder::write_index(const std::string& bytes) const { io::write_atomically(index(), bytes); }

void RunFolder::write_status(const std::string& status, const std::string& reason, Index step) const {
  Json json{{"format_version", 1}, {"status", status}, {"reason", reason}};
  if (status != "running") json["step"] = step;
  io::write_atomically(path_ / "status.json", to_text(json));
}

}  // namespace whorl::app
