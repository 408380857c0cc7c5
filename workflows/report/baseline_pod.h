// A run's POD baseline: fitting and storing it, comparing the model with it, and keeping the model from losing to it.
#pragma once

#include <whorl/nn/infer/trained_model.h>
#include <whorl/physics/pod_baseline.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/support/json.h>

namespace whorl::workflows {

/// Fits and stores the baseline, unless the run's folder has it. `data` is called only for a fit.
void store_baseline(const RunFolder& folder, const nn::TrainedModel& model, const std::function<Split()>& data);

/// The POD that a model is compared with on fields of one size.
struct ComparedPod : physics::PatchPod {
  /// False for a POD that format version 1 stored, which was chosen among random patches only.
  bool is_best_of_all_kinds = true;
  std::optional<double> snapshot_estimate;  ///< See `physics::PodBaseline`. Absent for fields of another size.
};

/// Returns the POD of a run's folder that suits this data, with no more coefficients than the model has latent
/// values. Returns nothing if `run` is no folder, or has no POD.
std::optional<ComparedPod> stored_pod(const std::string& run, const nn::TrainedModel& model, const io::Dataset& data);

/// Returns the POD's kind, patch, modes and bytes, which stand beside its errors.
Json describe_pod(const ComparedPod& pod, int dimensions);

/// Returns whether the model's VRMSE is clearly lower than a sound baseline's.
bool beats_pod(const Json& physics);
/// Returns whether the model's VRMSE is clearly higher than the baseline's.
bool loses_to_pod(const Json& physics);
/// Returns sentences on whether the model or POD is closer to the data, and on what each weighs. Returns "" if there is
/// no POD.
std::string pod_verdict(const Json& physics);

/// Gives this "cae" the baseline if that has a lower validation error than its network, and returns a line that says
/// so. Otherwise "" is returned. Samples of one modest size get a refined POD beside the network. For any others, a POD
/// of patches takes the network's place.
std::string add_pod_if_better(nn::TrainedModel& model, const RunFolder& folder, const Split& data, Device device);

}  // namespace whorl::workflows
