// Whether a command continues the run in its folder. Checkpoints carry the metadata that decides it.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/train_settings.h>

namespace whorl::workflows {

/// Defaults that depend on the ranks or the length stay as the run first chose them.
void keep_earlier_defaults(TrainSettings& settings, const Metadata& earlier);

/// The earlier run's metadata under the flags that were given, for what can be told before there is any data.
Metadata with_given_options(TrainSettings& settings, Metadata earlier);

Metadata identify_run(TrainSettings& settings, const nn::Architecture& architecture, const io::Dataset& training,
                      const std::string& fingerprint);

/// Refuses another model, data, normalisation, optimiser, seed or starting point.
void require_same_run(const Metadata& earlier, const Metadata& now, const std::string& folder);

/// The other settings that shape the result and differ, each as "--lr 0.01 (was 0.002)".
Words changed_settings(const Metadata& earlier, const Metadata& now);

}  // namespace whorl::workflows
