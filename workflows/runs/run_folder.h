// A run's folder: the names of its files, its lock and its status.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/dist/ranks/group.h>

#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace whorl::workflows {

/// The text that a checkpoint stores beside its tensors, by key.
using Metadata = std::map<std::string, std::string>;

/// The contents of status.json.
struct RunStatus {
  std::string status;  ///< "running", "finished", "paused" or "failed"
  std::string reason;  ///< A sentence for the user.
  std::optional<Index> step;
  std::string cause;  ///< What paused the run: "max-time", "pause-at" or a signal's name.
  std::optional<double> validation_vrmse;
};

/// Copies of a `RunFolder` share its lock, which ends with the last of them.
class RunFolder {
 public:
  /// `warn` is called if the folder is claimed on a file system that has no locks.
  explicit RunFolder(std::filesystem::path path, std::function<void(const std::string&)> warn = {})
      : path_(std::move(path)), warn_(std::move(warn)) {}

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model() const { return path_ / "model.safetensors"; }
  std::filesystem::path best() const { return path_ / "best.safetensors"; }
  std::filesystem::path status() const { return path_ / "status.json"; }
  std::filesystem::path index() const { return path_ / "data.index"; }
  std::filesystem::path config() const { return path_ / "config.toml"; }
  std::filesystem::path metrics() const { return path_ / "metrics.jsonl"; }
  std::filesystem::path report() const { return path_ / "report.html"; }
  std::filesystem::path pod() const { return path_ / "pod.safetensors"; }
  std::filesystem::path marks() const { return path_ / "marks.json"; }
  /// Only a search's folder has this file.
  std::filesystem::path search() const { return path_ / "search.json"; }
  std::filesystem::path profile() const { return path_ / "profile.txt"; }
  std::filesystem::path trace() const { return path_ / "profile.trace.json"; }

  /// Returns the latest checkpoint's metadata. Without a checkpoint it returns nothing, and refuses a folder with files
  /// that a new run would replace.
  std::optional<Metadata> earlier_run(const dist::Group& group) const;

  /// Refuses an input that a fresh run would remove.
  void require_not_replaced(const std::string& input) const;

  /// Locks the folder against other jobs if it holds a run. Call it before reading any of the run's files.
  void claim_if_used();
  /// Makes and locks the folder if `claim_if_used` did not, and removes the files that a killed job left unfinished.
  void claim();

  /// Writes config.toml and the status "running", and removes the outdated report. A fresh run also removes the model,
  /// the POD, the sample hashes and the profile of the run that it replaces.
  void begin(const std::string& config, bool fresh) const;

  /// Stores the listing of the data files, which saves a continued run from reading each again.
  void write_index(const std::string& bytes) const;

  void write_status(const RunStatus& status) const;
  /// Writes the status "failed". It throws nothing, so that the original failure is the one reported.
  void record_failure(const std::string& reason, std::optional<Index> step) const;
  /// Returns an empty status if the file is missing or damaged.
  RunStatus read_status() const;

 private:
  void lock();

  std::filesystem::path path_;
  std::function<void(const std::string&)> warn_;
  bool was_used_ = false;
  std::shared_ptr<std::FILE> lock_;
};

}  // namespace whorl::workflows
