// What the tasks share whose target is not their input.
#pragma once

#include <whorl/workflows/report/reconstructions.h>
#include <whorl/workflows/report/scores.h>
#include <whorl/workflows/runs/task.h>

namespace whorl::workflows {

/// A task that is judged against baselines which need no training, such as persistence.
class Surrogate : public Task {
 public:
  using Task::Task;

  Words introduce(const io::TaskSpec& spec, const io::Dataset& training) const override;
  Scores score(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
               const EvaluateOptions& options) const final;
  std::string tabulate(const Scores& scores, const io::TaskSpec& spec, const io::Dataset& data) const final;
  void fit_baseline(const Report& report, const std::function<Split()>& data) const final;
  ReportBody report_on(const Report& report, const ReportSubject& subject) const final;

 protected:
  /// How much of the data is scored.
  struct Sampling {
    std::optional<Index> leads;        ///< The steps of each rollout, for a task that has them.
    std::vector<nn::Baseline> stored;  ///< The baselines that the run has fitted.
  };

  /// Returns what the model gives, such as "the next frame from the last 4, at a stride of 1".
  virtual std::string describe_output(const io::TaskSpec& spec) const = 0;
  /// Returns the model's errors, and each baseline's under its name.
  virtual Scores score_examples(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                                const dist::Group& group, const Sampling& sampling) const;
  /// Returns the text that follows the table of errors.
  virtual std::string further_tables(const Scores& /*scores*/) const { return ""; }
  /// Returns the report's sections below its summary. `methods` holds the errors of the model and of each baseline.
  virtual std::string sections(const Report& report, const ReportSubject& subject, const Scores& scores,
                               const Json& methods) const = 0;

  /// Returns some of the predicted fields, and the sections on their physics.
  static Reconstructions predictions_for(const Report& report, const ReportSubject& subject);
  static std::string field_sections(const Report& report, const Reconstructions& comparison);
};

}  // namespace whorl::workflows
