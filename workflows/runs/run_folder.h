#pragma once

#include <whorl/core/shape.h>
#include <whorl/dist/ranks/group.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace whorl::workflows {

using Metadata = std::map<std::string, std::string>;

/// What status.json holds.
struct RunStatus {
  std::string status;  ///< "running", "finished", "paused" or "failed"
  std::string reason;
  std::optional<Index> step;
  std::string cause;  ///< Of a pause.
  std::optional<double> validation_vrmse;
};

/// The files that `whorl train` keeps beside those of `fit`.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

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
  /// Only in the folder of `whorl tune`.
  std::filesystem::path search() const { return path_ / "search.json"; }
  std::filesystem::path profile() const { return path_ / "profile.txt"; }
  std::filesystem::path trace() const { return path_ / "profile.trace.json"; }

  /// The metadata of the latest checkpoint, if there is one. Refuses a folder with files that a new run would replace.
  std::optional<Metadata> earlier_run(const dist::Group& group) const;

  /// Refuses an input that a fresh run would remove.
  void require_not_replaced(const std::string& input) const;

  /// Keeps other jobs out of a folder that holds a run, until this process ends in any way. Call it before reading any.
  void claim_if_used();
  /// The same for one that did not, which it makes.
  void claim();

  /// Removes the report, which is about to be outdated. A fresh run also removes the model, the POD, the marks and the
  /// profile of the one that it replaces.
  void begin(const std::string& config, bool fresh) const;

  void write_index(const std::string& bytes) const;

  void write_status(const RunStatus& status) const;
  /// Throws nothing, since the first failure is the one to report.
  void record_failure(const std::string& reason, std::optional<Index> step) const;
  /// Empty if there is none.
  RunStatus read_status() const;

 private:
  void lock();

  std::filesystem::path path_;
  bool was_used_ = false;
  std::shared_ptr<std::FILE> lock_;
};

}  // namespace whorl::workflows
