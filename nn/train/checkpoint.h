// Checkpoints: safetensors files of the weights and the optimiser's state, by name and without padding.
// Sample order and crops follow from the position, and the tuner's choices are pinned, so a run continues exactly.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/nn/modules/module.h>
#include <whorl/nn/optim/optimizer.h>
#include <whorl/nn/train/weight_average.h>

#include <filesystem>
#include <optional>

namespace whorl::nn {

/// How far a run has got.
struct RunPosition {
  Index step = 0;
  double epochs = 0;  ///< Passes over the data. Unlike steps, they keep their meaning when the batch changes.
  double seconds = 0;
  Precision precision = Precision::fp32;  ///< The precision of the latest step.
};

/// All that training changes.
struct TrainingState {
  Module& model;
  std::vector<Optimizer*> optimizers;
  const WeightAverage* average = nullptr;
};

struct Checkpoint {
  std::filesystem::path path;
  io::TensorFile contents;
  std::vector<std::filesystem::path> damaged;  ///< Newer checkpoints that were skipped as damaged.
};

/// Returns the folder's checkpoints, oldest first.
std::vector<std::filesystem::path> list_checkpoints(const std::filesystem::path& folder);

/// Returns the newest intact checkpoint on all ranks, though only the root reads the folder. Refuses a folder whose
/// checkpoints are all damaged.
std::optional<Checkpoint> latest_checkpoint(const std::filesystem::path& folder, const dist::Group& group);

/// Writes a checkpoint, and deletes all but the newest two. Refuses weights that are not finite, so that the last good
/// checkpoint survives a divergence.
void save_checkpoint(const std::filesystem::path& folder, const TrainingState& training, RunPosition position,
                     const std::map<std::string, std::string>& metadata, const dist::Group& group);

/// Restores the weights, their average, the optimisers' state and the tuner's choices.
RunPosition load_checkpoint(Checkpoint checkpoint, const TrainingState& training, const dist::Group& group);

/// Throws the error that says that training has diverged, and what to do.
[[noreturn]] void fail_diverged(Index step);

}  // namespace whorl::nn
