// Decides whether a call may continue the run in its folder, by the metadata that the run's checkpoints carry.
// The tables in train_usage.cpp say which options must match and which may change.
#pragma once

#include <whorl/workflows/options/option.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/train_plan.h>

namespace whorl::workflows {

/// Gives each `kept` option that is unset its value from the earlier run. The defaults of these options depend on the
/// ranks or the length, and would otherwise change with them.
void keep_earlier_defaults(TrainPlan& plan, const Metadata& earlier);

/// Returns whether the run's validation samples were split off without regard to snapshots, as version 1 did.
bool divides_snapshots(const Metadata& run);

/// Returns how a run's files are joined. One that began before times ordered them keeps the samples that it had.
io::Joining joining_of(const Metadata& run);

/// Returns the earlier run's metadata, updated with the options that are set. It allows a check before there is data.
Metadata with_given_options(TrainOptions options, Metadata earlier);

/// Returns the metadata that identifies a run. `fingerprint` is that of the training data.
Metadata identify_run(const TrainPlan& plan, const nn::Architecture& architecture, const io::Dataset& training,
                      const std::string& fingerprint);

/// Refuses other data, another model, other starting weights, or another value of an option that must match.
void require_same_run(const Metadata& earlier, const Metadata& now, const std::string& folder);

/// Returns the options that may change and have changed, each as its name followed by "0.01 (was 0.002)".
Words changed_options(const Metadata& earlier, const Metadata& now);

}  // namespace whorl::workflows
