// The checks on online training that need no sample, so that a mistake shows before any solver is waited for.
#pragma once

#include <whorl/workflows/runs/train_options.h>

namespace whorl::workflows {

/// Refuses options that are only for files in an online run, and the reverse. Fills in the defaults that need no
/// sample.
void resolve_online(TrainOptions& options);

/// Checks that the input files can be read and the run's folder can be made, and leaves them as they are.
void check_before_waiting(const TrainOptions& options, bool starts_afresh);

}  // namespace whorl::workflows
