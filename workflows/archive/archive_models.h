// Where the model of an archive is kept, and how `decode` finds it.
#pragma once

#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

/// Returns the name of a model's file in a folder of archives. Each model has its own, so none replaces another.
std::string model_file_name(const std::string& fingerprint);

/// Returns whether a folder of archives has an intact copy of the model.
bool is_in_folder(const nn::TrainedModel& model, const std::filesystem::path& folder);

/// Writes the model into a folder of archives, unless an intact copy is there.
void store_in_folder(const nn::TrainedModel& model, const std::filesystem::path& folder);

/// Loads the models of archives, each once. A rank uses it on its own.
class ModelFinder {
 public:
  /// `run` may be empty.
  ModelFinder(std::string run, Device device, nn::Precision precision)
      : run_(std::move(run)), device_(device), precision_(precision) {}

  /// Looks in the archive, then in its folder and those above it, and then in the run. Returns null if the archive
  /// needs no model, and throws an InputError that says what to fetch if none is found.
  const nn::TrainedModel* find(const Archive& archive);

  /// Returns what was wrong with the copies that were passed over for a later one.
  const Words& warnings() const { return warnings_; }

 private:
  Words files_to_try(const Archive& archive) const;
  [[noreturn]] void refuse(const Archive& archive, const Words& faults) const;

  std::string run_;
  Device device_;
  nn::Precision precision_;
  std::map<std::string, nn::TrainedModel> by_fingerprint_;
  Words warnings_;
};

}  // namespace whorl::workflows
