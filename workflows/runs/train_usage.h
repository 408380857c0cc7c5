// The tables that describe `TrainOptions`: each option's name, help and limits, and what a continued run may do with
// it.
#pragma once

#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/runs/train_options.h>

namespace whorl::workflows {

/// Returns the tables of all options. They refer to `options`.
Usage train_usage(TrainOptions& options);

/// Returns the tables of the options that config.toml records. The online group is among them only if it is enabled.
Usage recorded_usage(TrainOptions& options);

/// Returns the table of the online group alone.
OptionGroup online_options(TrainOptions::Online& online);

/// Returns the text of config.toml.
std::string to_case_file(TrainOptions options);

/// Refuses values that the tables do not allow. It needs no data.
void check_train_options(TrainOptions options);

/// Returns the group "Task" alone.
OptionGroup task_options(TrainOptions::Task& task);

}  // namespace whorl::workflows
