#pragma once

#include <whorl/core/shape.h>

#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace whorl::app {

using Metadata = std::map<std::string, std::string>;

/// The files that `whorl train` keeps beside those of `fit`.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path model() const { return path_ / "model.safetensors"; }
  std::filesystem::path index() const { return path_ / "data.index"; }
  std::filesystem::path profile() const { return path_ / "profile.txt"; }
  std::filesystem::path trace() const { return path_ / "profile.trace.json"; }

  /// The metadata of the latest checkpoint, if there is one. Refuses a folder with files that a new run would replace.
  std::optional<Metadata> earlier_run() const;

  /// Refuses an input that a fresh run would remove.
  void require_not_replaced(const std::string& input) const;

  /// Makes the folder, and keeps other jobs out of it until this process ends.
  void claim();

  /// A fresh run first removes the model and the profile of the one that it replaces.
  void begin(const std::string& config, bool fresh) const;

  void write_index(const std::string& bytes) const;

  /// "running", "finished" or "failed"
  void write_status(const std::string& status, const std::string& reason, Index step) const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<std::FILE> lock_;
};

}  // namespace whorl::app
