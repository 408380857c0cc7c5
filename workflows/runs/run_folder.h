// A run's folder: the names of its files, its lock and its status.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/dist/ranks/group.h>
#include <whorl/nn/train/run_lock.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace whorl::workflows {

/// The text that a checkpoint stores beside its tensors, by key.
using Metadata = std::map<std::string, std::string>;

/// The contents of status.json.
struct RunStatus {
  /// Returns sentences which say that the model is not the final one, or "" if the run has finished.
  std::string describe_unfinished() const;

  std::string status;  ///< "running", "finished", "paused" or "failed"
  std::string reason;  ///< A sentence for the user.
  std::optional<Index> step;
  std::string cause;  ///< What paused the run: "max-time", "pause-at" or a signal's name.
  std::optional<double> validation_vrmse;
  std::string validation_rollout;  ///< The name of a next-step model's `RolloutOutcome` on the validation data.
  std::optional<Index> best_step;  ///< The step of model.safetensors, if validation chose it.
};

/// Copies of a `RunFolder` share its lock, which ends with the last of them.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)), lock_(path_) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model() const { return path_ / "model.safetensors"; }
  std::filesystem::path best() const { return path_ / "best.safetensors"; }
  std::filesystem::path latest() const { return path_ / "latest.safetensors"; }
  std::filesystem::path status() const { return path_ / "status.json"; }
  std::filesystem::path index() const { return path_ / "data.index"; }
  std::filesystem::path config() const { return path_ / "config.toml"; }
  std::filesystem::path metrics() const { return path_ / "metrics.jsonl"; }
  std::filesystem::path report() const { return path_ / "report.html"; }
  std::filesystem::path pod() const { return path_ / "pod.safetensors"; }
  std::filesystem::path dmd() const { return path_ / "dmd.safetensors"; }
  std::filesystem::path marks() const { return path_ / "marks.json"; }
  /// Only an online run has this file.
  std::filesystem::path validation() const { return path_ / "validation.safetensors"; }
  /// Only a search's folder has this file.
  std::filesystem::path search() const { return path_ / "search.json"; }
  std::filesystem::path profile() const { return path_ / "profile.txt"; }
  std::filesystem::path trace() const { return path_ / "profile.trace.json"; }

  /// Returns the latest checkpoint's metadata. Without a checkpoint it returns nothing, and refuses a folder with files
  /// that a new run would replace.
  std::optional<Metadata> earlier_run(const dist::Group& group) const;

  /// Refuses an input that a fresh run would remove.
  void require_not_replaced(const std::string& input) const;

  // These are as in `nn::RunLock`.
  void claim_if_used() { lock_.claim_if_used(); }
  void claim() { lock_.claim(); }

  /// Writes config.toml and the status "running", and removes the outdated report. A fresh run also removes the model,
  /// the POD, the sample hashes, the validation samples and the profile of the run that it replaces.
  void begin(const std::string& config, bool fresh) const;

  /// Stores the listing of the data files, which saves a continued run from reading each again.
  void write_index(const std::string& bytes) const;

  void write_status(const RunStatus& status) const;
  /// Writes the status "failed". It throws nothing, so that the original failure is the one reported.
  void record_failure(const std::string& reason, std::optional<Index> step) const;
  /// Returns an empty status if the file is missing or damaged.
  RunStatus read_status() const;

 private:
  std::filesystem::path path_;
  nn::RunLock lock_;
};

}  // namespace whorl::workflows
