// The baseline of a reduced-order model: a DMD of the training data, with as many modes as the latent has values.
#pragma once

#include <whorl/nn/infer/baselines.h>
#include <whorl/workflows/report/report_writer.h>

namespace whorl::workflows {

/// Fits and stores the DMD, unless the run's folder has it or the model is of another kind.
void store_dmd(const Report& report, const std::function<Split()>& data);

/// Returns the DMD in a run's folder, or nothing if `run` is no folder or has none for this model.
std::vector<nn::Baseline> stored_dmd(const std::string& run, const nn::TrainedModel& model);

}  // namespace whorl::workflows
