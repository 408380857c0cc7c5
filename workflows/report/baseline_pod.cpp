#include <fmt/ranges.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/select/block.h>
#include <whorl/nn/infer/evaluation.h>
#include <whorl/nn/models/cae.h>
#include <whorl/nn/models/pod_layers.h>
#include <whorl/workflows/report/all_samples.h>
#include <whorl/workflows/report/baseline_pod.h>
#include <whorl/workflows/support/text.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

namespace whorl::workflows {
namespace {

/// Errors within this share of each other are level.
constexpr double level_share = 0.01;

Index latent_values(const nn::TrainedModel& model, const Extent& field) {
  const nn::Architecture& architecture = model.network->architecture();
  return architecture.latent_shape(Shape::of(1, field, architecture.channels)).size();
}

/// The published models' strides would give patches too small to be fair to POD.
Extent smallest_patch(const nn::Architecture& architecture) {
  const Extent usual = cube(architecture.dimensions, architecture.dimensions == 3 ? 4 : 8);
  return each_axis([&](int axis) { return std::max(architecture.stride[axis], usual[axis]); });
}

physics::PodData read_pod_data(const nn::TrainedModel& model, const Split& data) {
  const Extent patch = smallest_patch(model.network->architecture());
  return physics::PodData::read(data.training, data.validation, model.normalization,
                                each_axis([&](int axis) { return 2 * patch[axis]; }));
}

std::optional<physics::PodBaseline> read_baseline(const RunFolder& folder, const nn::TrainedModel& model) {
  if (!std::filesystem::is_directory(folder.path()) || !std::filesystem::exists(folder.pod())) return std::nullopt;
  const io::TensorFile stored = io::read_safetensors(folder.pod());
  return physics::PodBaseline::from_tensors(stored, std::ssize(model.channels), folder.pod());
}

bool is_best_of_all_kinds(const physics::PodBaseline& baseline) { return baseline.field != Extent{}; }

physics::PodBaseline fit_baseline(const RunFolder& folder, const nn::TrainedModel& model, const Split& data,
                                  const physics::PodData& fields) {
  const Index coefficients = latent_values(model, fields.field.space());
  physics::PodBaseline baseline =
      physics::PodBaseline::fit(fields, coefficients, smallest_patch(model.network->architecture()));
  const io::Dataset& training = data.training;
  const Index whole_samples = fields.is_whole ? fields.training.shape.n : 0;
  if (training.has_one_extent() && training.size() >= 4 && whole_samples < std::min<Index>(training.size(), 128))
    baseline.estimate_snapshot_pod(physics::PodData::read_lines(training, data.validation, model.normalization),
                                   coefficients);
  io::write_safetensors(folder.pod(), baseline.to_tensors());
  return baseline;
}

bool is_clearly_lower(double error, double other) {
  return error < (1 - level_share) * other && other > physics::negligible_vrmse;
}

/// Returns whether snapshot POD, which was too large to fit, would have a lower error than the model.
bool snapshot_pod_would_win(const Json& physics) {
  const Json& pod = physics["pod"];
  return pod.contains("snapshot_estimate") && is_clearly_lower(pod["snapshot_estimate"], physics["model"]["vrmse"]);
}

/// Returns infinity if the model overflows on the data, which must not fail a run that has finished its training.
double vrmse_on(const io::Dataset& data, const nn::TrainedModel& model, Device device) {
  try {
    return nn::evaluate(model, data, device).overall.vrmse;
  } catch (const InputError&) {
    return HUGE_VAL;
  }
}

/// Returns the samples on which a model is chosen, and words for them. They are the validation samples if there are
/// any.
std::pair<io::Dataset, std::string> judged_samples(const Split& data, const physics::PodData& fields) {
  const io::Dataset& training = data.training;
  const bool has_validation = data.validation && fields.validation.shape.n > fields.shared;
  if (has_validation && fields.is_whole) return {*data.validation, "the validation data"};
  const io::Dataset& all = has_validation ? *data.validation : training;
  // Large samples are slow to evaluate, and a few of them hold many patches.
  const Index enough = divide_up(Index{1} << 26, volume(all.smallest_extent()) * std::ssize(all.channels()));
  const Index count = fields.is_whole ? std::max<Index>(fields.shared, 1) : std::min(enough, all.size());
  return {all.subset({.first = all.size() - count, .count = count}),
          "the last " + count_of(count, has_validation ? "validation sample" : "training sample")};
}

/// Returns the POD with no more coefficients on all the data than the model has latent values. Returns nothing if a
/// network that holds it would be too large, since its filters are twice as wide as a patch.
std::optional<physics::PatchPod> pod_for_a_network(const physics::PatchPod& pod, const nn::TrainedModel& model,
                                                   const io::Dataset& data) {
  Index values = 0;
  Index patches = 0;
  for (const io::detail::Block& block : data.blocks()) {
    values += block.samples.count * latent_values(model, block.extent);
    patches += block.samples.count * physics::patches_in(block.extent, pod.patch);
  }
  physics::PatchPod cut = pod.within(values / std::max<Index>(patches, 1), pod.patch);
  const nn::Architecture& architecture = model.network->architecture();
  const Index weights = std::ssize(cut.modes.values) << architecture.dimensions;
  if (architecture.is_dense() || weights == 0 || weights > Index{1} << 24) return std::nullopt;
  return cut;
}

/// Returns the channels in which POD is clearly closer to the data than the model is.
Words channels_lost_to_pod(const Json& physics) {
  Words names;
  const Json& channels = physics["model"]["channels"];
  for (std::size_t c = 0; c < channels.size(); ++c) {
    if (is_clearly_lower(physics["pod"]["channels"][c]["vrmse"], channels[c]["vrmse"]))
      names.push_back(channels[c]["name"]);
  }
  return names;
}

std::string name_of_pod(const Json& pod) {
  if (pod["kind"] == "snapshot") return "snapshot POD";
  return pod["kind"] == "aligned" ? "aligned patch POD" : "patch POD";
}

}  // namespace

void store_baseline(const RunFolder& folder, const nn::TrainedModel& model, const std::function<Split()>& data) {
  const std::optional<physics::PodBaseline> stored = read_baseline(folder, model);
  if (stored && is_best_of_all_kinds(*stored)) return;
  try {
    const Split split = data();
    fit_baseline(folder, model, split, read_pod_data(model, split));
  } catch (const InputError&) {
    if (!stored) throw;  // An old run's training data may be gone. Its verdicts then say that its POD is a weak one.
  }
}

std::optional<ComparedPod> stored_pod(const std::string& run, const nn::TrainedModel& model, const io::Dataset& data) {
  std::optional<physics::PodBaseline> baseline = read_baseline(RunFolder(run), model);
  if (!baseline) return std::nullopt;
  if (!data.has_one_extent()) baseline->for_own_size.reset();
  const Extent field = data.extent(0);
  return ComparedPod{baseline->for_fields(field, latent_values(model, field)), is_best_of_all_kinds(*baseline),
                     field == baseline->field ? baseline->snapshot_estimate : std::nullopt};
}

Json describe_pod(const ComparedPod& pod, int dimensions) {
  Json json{{"kind", physics::name_of(pod.kind)},
            {"patch", std::vector(pod.patch.end() - dimensions, pod.patch.end())},
            {"modes", pod.modes.count()},
            {"bytes", pod.bytes()},
            {"best_of_all_kinds", pod.is_best_of_all_kinds}};
  if (pod.snapshot_estimate) json["snapshot_estimate"] = *pod.snapshot_estimate;
  return json;
}

bool beats_pod(const Json& physics) {
  const Json& pod = physics["pod"];
  return pod["best_of_all_kinds"].get<bool>() && !snapshot_pod_would_win(physics) &&
         is_clearly_lower(physics["model"]["vrmse"], pod["vrmse"]);
}

bool loses_to_pod(const Json& physics) { return is_clearly_lower(physics["pod"]["vrmse"], physics["model"]["vrmse"]); }

std::string pod_verdict(const Json& physics) {
  const Json& model = physics["model"];
  const Json& pod = physics["pod"];
  if (pod.is_null()) return "";
  const double error = model["vrmse"];
  const double pod_error = pod["vrmse"];
  const std::string name = name_of_pod(pod);
  if (std::isnan(error + pod_error))
    return fmt::format("The model and {} cannot be compared by VRMSE: it is not a number here.", name);

  std::string verdict = "The model and " + name + " are level";
  if (is_clearly_lower(error, pod_error))
    verdict = beats_pod(physics) ? "The model beats " + name : "There is no verdict";
  if (const Words lost = channels_lost_to_pod(physics); beats_pod(physics) && !lost.empty())
    verdict += fmt::format(" on average, but loses in {}", fmt::join(lost, ", "));
  if (loses_to_pod(physics)) verdict = "The model loses to " + name;
  verdict += fmt::format(": the model's VRMSE is {:.3g}, and POD's {:.3g}.", error, pod_error);
  if (!pod["best_of_all_kinds"].get<bool>())
    verdict +=
        " This run has only one of the three kinds of POD. A report fits the others, if the training data is in place.";

  if (snapshot_pod_would_win(physics)) {
    verdict +=
        fmt::format(" Snapshot POD is too large to fit here, but on a part of the validation data it reaches {:.2g}.",
                    pod["snapshot_estimate"].get<double>());
  }

  const double ratio = model["ratio"];
  const double pod_ratio = pod["ratio"];
  if (std::abs(pod_ratio / ratio - 1) > 0.1)
    verdict += fmt::format(" The model is at {:.3g}:1 here, and POD at {:.3g}:1.", ratio, pod_ratio);
  verdict += fmt::format(" The model's weights take {}, and POD's modes {}.",
                         host::format_bytes(model["bytes"].get<std::size_t>()),
                         host::format_bytes(pod["bytes"].get<std::size_t>()));
  return std::min(error, pod_error) < 1 ? verdict : verdict + " Neither is better than each sample's own mean.";
}

std::string add_pod_if_better(nn::TrainedModel& model, const RunFolder& folder, const Split& data, Device device) {
  const io::Dataset& training = data.training;
  const Extent field = training.smallest_extent();
  const physics::PodData fields = read_pod_data(model, data);
  std::optional<physics::PodBaseline> baseline = read_baseline(folder, model);
  if (!baseline || !is_best_of_all_kinds(*baseline)) baseline = fit_baseline(folder, model, data, fields);
  const Index coefficients = latent_values(model, field);
  const physics::PatchPod plain = baseline->for_fields(field, coefficients);

  const bool is_refined = training.has_one_extent() && fields.can_judge_places();
  std::unique_ptr<nn::Network> other;
  if (is_refined) {
    const physics::RefinedPod codes =
        physics::refine(*baseline, fields, coefficients, model.network->architecture().periodic);
    if (!codes.empty()) other = nn::with_pod(model.autoencoder(), codes, field);
  } else if (const auto pod = pod_for_a_network(plain, model, training)) {
    other = nn::cae_applying(*pod, model.autoencoder());
  }
  if (!other) return "";

  const auto [judged, judged_name] = judged_samples(data, fields);
  const double network_error = vrmse_on(judged, model, device);
  std::swap(model.network, other);
  const double error = vrmse_on(judged, model, device);
  if (!is_clearly_lower(error, network_error)) {
    std::swap(model.network, other);
    return "";
  }
  if (!is_refined) {
    return fmt::format(
        "The model is a POD of patches, which has a VRMSE of {:.3g} on {}. The trained network has {:.3g}, and may "
        "overtake it with more {}.",
        error, judged_name, network_error, "steps"_option);
  }
  return fmt::format(
      "On fields of {} the model applies a refined POD, which has a VRMSE of {:.3g} on {}. The plain POD has {:.3g}, "
      "and the network {:.3g}. The network takes other sizes, and any sample that it restores clearly better.",
      whorl::to_string(field, training.dimensions()), error, judged_name,
      evaluate_pod(plain, model, judged).overall.vrmse, network_error);
}

}  // namespace whorl::workflows
