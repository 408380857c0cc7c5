#pragma once

#include <whorl/apps/whorl/run_folder.h>
#include <whorl/apps/whorl/training_recipe.h>

namespace whorl::app {

/// The data that a report is on.
struct Subject {
  io::Dataset data;
  bool is_held_out = false;
  std::string origin;    ///< A sentence on where it comes from, and whether training saw it.
  std::string periodic;  ///< If not the run's.
};

/// The validation data, or failing that the training data.
Subject own_subject(const TrainSettings& settings, const Split& data);

/// Data from elsewhere. It counts as seen if training read one of its files, or it has the training data's fingerprint.
Subject other_subject(const TrainSettings& settings, const io::Dataset& data, const std::string& training_fingerprint);

struct Report {
  const RunFolder& folder;
  const TrainSettings& settings;
  const nn::TrainedModel& model;
  Device device;

  /// Fits the POD that the model is compared with, unless the run has one.
  void keep_pod(const std::function<io::Dataset()>& training) const;

  /// Returns what to tell the user.
  std::string write(const Subject& subject, const std::filesystem::path& file) const;
};

}  // namespace whorl::app
