// The time that a step of a next-step model takes, and the times of the frames that it predicts.
#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/context.h>

#include <optional>

namespace whorl::workflows {

/// The key under which a model's file stores `time_step_in` its training data.
constexpr const char* time_step_key = "time_step";

/// Where the fields of an output lie in time.
struct FrameTimes {
  char letter = 'n';          ///< Names the axis of samples.
  std::vector<double> times;  ///< Empty if they are unknown. The fields are then numbered.
  Index first_number = 0;
  Index number_step = 1;
};

Option time_step_option(std::optional<double>& time_step);

/// Returns the time that one step of the task takes. Returns nothing if the data has no times, or if its trajectories
/// differ in their spacing.
std::optional<double> time_step_in(const io::Dataset& data, const io::TaskSpec& task);

/// Returns the time that one step of the model takes on this data: `given`, or else what the model's file stores.
std::optional<double> time_step_of(const nn::TrainedModel& model, const std::string& model_file,
                                   const io::Dataset& data, std::optional<double> given);

/// Refuses data in which a step of the model would be compared with a frame of another time.
void require_time_step(const nn::TrainedModel& model, const io::Dataset& data, std::optional<double> time_step);

/// Does the same for the validation files of a run whose training data has this time step.
void require_validation_time_step(const io::Dataset& validation, const io::TaskSpec& task, double time_step);

/// Returns the times of so many frames that follow the first example's input, and refuses an input whose frames are not
/// `time_step` apart. Without a `time_step`, the data's spacing gives one.
FrameTimes times_of_rollout(const Context& context, const nn::TrainedModel& model, const io::detail::Examples& starts,
                            Index steps, std::optional<double> time_step);

}  // namespace whorl::workflows
