// What a model is trained to do. A new task is a file in workflows/tasks and a line in workflows/tasks/registry.cpp.
// Models store the task as an `io::TaskSpec`, which must learn its way of pairing examples and its name.
#pragma once

#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/train/training_step.h>
#include <whorl/workflows/support/words.h>

#include <span>

namespace whorl::workflows {

struct EvaluateOptions;
struct PredictOptions;
struct Predictor;
struct Report;
struct ReportBody;
struct ReportSubject;
struct Scores;
struct Split;
struct TrainPlan;

/// All that the workflows know about one task: how it pairs examples, its loss, its baselines, its part of the report
/// and its predictions. A task has no state. Its settings are in the `io::TaskSpec` that a model stores.
class Task {
 public:
  using Penalty = nn::Penalty;

  struct Traits {
    std::string name;
    Words options;                     ///< The options of the group "Task" that only this task takes.
    std::string model = "unet";        ///< The default.
    std::string optimizer = "adamw";   ///< The default.
    double batch_scale = 1;            ///< Multiplies the number of values in a default batch.
    bool uses_single_samples = false;  ///< An example needs only one sample's fields, as a stream delivers them.
    std::string unchanged_input;       ///< The name of the baseline that returns the input as it is, if there is one.
  };

  explicit Task(Traits traits) : traits(std::move(traits)) {}
  virtual ~Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  /// Fills in the defaults of the task's own options, refuses options that do not suit it, and returns how its
  /// examples are paired.
  virtual io::TaskSpec pair_examples(TrainPlan& plan, const io::Dataset& all) const = 0;
  /// Completes the plan with what it needs from the training samples, once the validation samples are split off.
  virtual void measure(TrainPlan& /*plan*/, const io::Dataset& /*training*/) const {}
  /// By default, the loss is the model's own: see `nn::Network::loss`.
  virtual nn::LossFunction loss(const TrainPlan& plan, Penalty penalty) const;

  /// Returns the errors of the model, and then those of each baseline.
  virtual std::vector<nn::Method> assess(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                                         const dist::Group& group, const nn::AssessmentOptions& options) const = 0;
  /// Returns the lines with which a run introduces the task.
  virtual Words introduce(const io::TaskSpec& spec, const io::Dataset& training) const = 0;

  /// Returns the errors as `evaluate` gives them. All ranks call it.
  virtual Scores score(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                       const EvaluateOptions& options) const = 0;
  /// Returns the scores as tables for a person to read.
  virtual std::string tabulate(const Scores& scores, const io::TaskSpec& spec, const io::Dataset& data) const = 0;

  /// Stores a baseline that must be fitted to the training data in the run's folder, unless it is there already.
  virtual void fit_baseline(const Report& /*report*/, const std::function<Split()>& /*data*/) const {}
  /// Makes any last change to a model whose training has finished or paused. Returns a line for the user, or "".
  virtual std::string finish(nn::TrainedModel& /*model*/, const TrainPlan& /*plan*/, const Split& /*data*/,
                             Device /*device*/) const {
    return {};
  }
  /// Returns the report's sections on the model's errors.
  virtual ReportBody report_on(const Report& report, const ReportSubject& subject) const = 0;

  /// Writes the model's predictions, and returns how many samples it wrote. All ranks call it. By default it refuses.
  virtual Index predict(const Predictor& predictor, const PredictOptions& options) const;

  const Traits traits;
};

/// Returns every task, in the order in which the help lists them.
std::span<const Task* const> all_tasks();

/// Throws an InputError for a name that is not registered.
const Task& task_named(const std::string& name);

inline const Task& task_of(const nn::TrainedModel& model) {
  return task_named(model.network->architecture().task.name());
}

}  // namespace whorl::workflows
