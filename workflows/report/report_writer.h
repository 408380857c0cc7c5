// Writing a run's report, for `report` and for the end of training.
#pragma once

#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/training_recipe.h>

namespace whorl::workflows {

/// The data that a report is on.
struct ReportSubject {
  io::Dataset data;
  bool is_held_out = false;
  std::string origin;  ///< A sentence on where the data comes from, and whether training saw it.
};

/// The report's findings in brief.
struct ReportSummary {
  std::string verdict;        ///< A sentence on whether the model beats its baselines.
  double vrmse = 0;           ///< The model's.
  double baseline_vrmse = 0;  ///< The lowest among the baselines.
  std::string message;        ///< A line for the user, which names the file.
};

/// A task's part of the report.
struct ReportBody {
  ReportSummary summary;
  std::string html;
  std::optional<double> baseline_loss;  ///< Drawn beside the training curve.
};

struct Report {
  const RunFolder& folder;
  const TrainPlan& settings;
  const nn::TrainedModel& model;
  Device device;

  /// Stores the training data's sample hashes and, for an autoencoder, the POD that it is compared with. `read_data`
  /// is called only if the run's folder lacks one of them.
  void learn_from(const std::function<Split()>& read_data) const;

  /// Returns the run's validation data, or else its training data. Call `learn_from` first.
  ReportSubject own_subject(const Split& data) const;
  /// Returns other data as a subject. It is held out unless it shares a file or a sample hash with the training data.
  /// Call `learn_from` first.
  ReportSubject other_subject(const io::Dataset& data) const;

  /// Writes the page, and returns a line for the user.
  std::string write(const ReportSubject& subject, const std::filesystem::path& file) const {
    return write_and_summarise(subject, file).message;
  }
  ReportSummary write_and_summarise(const ReportSubject& subject, const std::filesystem::path& file) const;
};

}  // namespace whorl::workflows
