#pragma once

#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/training_recipe.h>

namespace whorl::workflows {

/// The data that a report is on.
struct Subject {
  io::Dataset data;
  bool is_held_out = false;
  std::string origin;    ///< A sentence on where it comes from, and whether training saw it.
  std::string periodic;  ///< If not the run's.
};

/// Short hashes of some values of each of up to 512 samples, by which they are known again in a copy.
Words marks_of(const io::Dataset& data);

struct Report {
  const RunFolder& folder;
  const TrainSettings& settings;
  const nn::TrainedModel& model;
  Device device;

  /// Notes the marks of the training data, and fits the POD that an autoencoder is compared with, unless the run has
  /// them.
  void learn_from(const std::function<io::Dataset()>& training) const;

  // Both need those marks.
  /// The validation data, or failing that the training data.
  Subject own_subject(const Split& data) const;
  /// It counts as seen if training read one of its files, or a sample with one of its marks.
  Subject other_subject(const io::Dataset& data) const;

  /// Returns what to tell the user.
  std::string write(const Subject& subject, const std::filesystem::path& file) const;
};

}  // namespace whorl::workflows
