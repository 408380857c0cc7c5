#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/support/workers.h>
#include <whorl/physics/pod_baseline.h>

#include <algorithm>
#include <set>

namespace whorl::physics {
namespace {

using PodKind = PatchPod::Kind;

/// The most values in a patch. The cost of a fit grows with their square.
constexpr Index largest_patch = 1536;

/// Returns the largest patch of at most `values` values that tiles the field with hardly any padding. It spans the axis
/// `whole`, if it can.
Extent even_patch(const Shape& field, Index values, int whole = -1) {
  Extent patch = field.space();
  while (volume(patch) * field.c > values) {
    const Extent lengths = each_axis([&](int axis) { return axis == whole ? 1 : patch[axis]; });
    const int axis = split_axis(lengths);
    if (lengths[axis] == 1) break;
    patch[axis] = divide_up(field.space()[axis], divide_up(field.space()[axis], patch[axis] - 1));
  }
  return patch;
}

struct PodCandidate {
  PodKind kind;
  Extent patch;
  Index modes;
  bool suits_any_size;
  double error = 0;
};

std::vector<PodCandidate> pod_candidates(const PodData& data, Index coefficients, const Extent& stride) {
  const Shape& field = data.field;
  // With a coefficient for each value, a POD of single cells is exact, and larger patches would only take long to fit.
  if (const Index values = field.with_samples(1).size(); values > largest_patch && coefficients >= values)
    return {{PodKind::random, {1, 1, 1}, field.c, true}};
  const Shape piece = data.training.shape.with_samples(1);
  std::set<Extent> compact{even_patch(piece, largest_patch), even_patch(piece, largest_patch / 4)};
  for (const Index times : {1, 2}) {
    const Extent patch = each_axis([&](int axis) { return std::min(times * stride[axis], piece.space()[axis]); });
    // At a high ratio, nothing smaller than the model's stride has a coefficient to spare.
    if (times == 1 || volume(patch) * field.c <= largest_patch) compact.insert(patch);
  }
  // Strips that span an axis suit flows between walls.
  const bool knows_places = data.can_judge_places();
  std::set<Extent> all = compact;
  for (int axis = 0; axis < 3 && knows_places; ++axis) {
    const Extent strip = even_patch(field, largest_patch, axis);
    if (volume(strip) * field.c <= largest_patch) all.insert(strip);
  }

  // More modes than a quarter of the frames would only memorise the training data.
  const Index snapshot_modes = std::min(coefficients, std::max<Index>(data.frames / 4, 1));
  std::vector<PodCandidate> candidates;
  if (knows_places) candidates.push_back({PodKind::snapshot, field.space(), snapshot_modes, false});
  for (const Extent& patch : all) {
    const Index tiles = patches_in(field.space(), patch);
    const bool is_snapshot = knows_places && tiles == 1;
    if (coefficients < tiles || (is_snapshot && !compact.contains(patch))) continue;
    const Index modes = is_snapshot ? snapshot_modes : coefficients / tiles;
    candidates.push_back({PodKind::random, patch, modes, compact.contains(patch)});
    if (knows_places && !is_snapshot) candidates.push_back({PodKind::aligned, patch, modes, false});
  }
  return candidates;
}

void store_pod(const PatchPod& pod, const std::string& prefix, io::TensorFile& file) {
  const auto [depth, height, width] = pod.patch;
  const Index channels = pod.modes.length / volume(pod.patch);
  file.tensors[prefix + "mean"] = {{depth, height, width, channels}, pod.mean};
  file.tensors[prefix + "modes"] = {{pod.modes.count(), depth, height, width, channels}, pod.modes.values};
}

PatchPod take_pod(io::TensorFile& file, const std::string& prefix, Index channels, const std::string& source) {
  io::StoredTensor& mean = file.tensors[prefix + "mean"];
  io::StoredTensor& modes = file.tensors[prefix + "modes"];
  require(mean.shape.size() == 4 && !mean.values.empty() && mean.shape[3] == channels && modes.shape.size() == 5 &&
              std::ranges::equal(std::span(modes.shape).subspan(1), mean.shape),
          "{} does not hold a POD for {} channels. Remove it, and run the train command again.", source, channels);
  const Index length = std::ssize(mean.values);
  return {.patch = {mean.shape[0], mean.shape[1], mean.shape[2]},
          .mean = std::move(mean.values),
          .modes = {.length = length, .values = std::move(modes.values)}};
}

}  // namespace

PodBaseline PodBaseline::fit(const PodData& data, Index coefficients, const Extent& stride) {
  std::vector<PodCandidate> candidates = pod_candidates(data, coefficients, stride);
  ProgressMeter meter("Fitting POD", std::ssize(candidates) + 2);

  const Fields fewer = data.shared > 0 ? data.unshared() : Fields();
  const Fields& unshared = data.shared > 0 ? fewer : data.training;
  io::detail::parallel_for(std::ssize(candidates), [&](Index i) {
    PodCandidate& candidate = candidates[i];
    const PatchPod pod =
        PatchPod::fit(unshared, candidate.kind, candidate.patch, candidate.modes, PatchPod::Effort::quick);
    candidate.error = ChannelErrors(data.validation, pod.reconstruct(data.validation)).mean_vrmse();
    meter.advance();
  });

  std::ranges::stable_sort(candidates, {}, &PodCandidate::error);
  const auto general = std::ranges::find_if(candidates, &PodCandidate::suits_any_size);
  if (general == candidates.end())
    fail("No POD has as few as {} coefficients for fields of {}.", coefficients, data.field);
  const PodCandidate& best = candidates.front();
  PodBaseline baseline{.field = data.field.space()};
  io::detail::parallel_for(2, [&](Index i) {
    if (i == 0)
      baseline.for_any_size = PatchPod::fit(data.training, general->kind, general->patch, general->modes * 5 / 4);
    // Modes that belong to places would flatter the fields that they were fitted to, which are judged again later.
    if (i == 1 && !best.suits_any_size)
      baseline.for_own_size = PatchPod::fit(unshared, best.kind, best.patch, best.modes);
    meter.advance();
  });
  return baseline;
}

void PodBaseline::estimate_snapshot_pod(const PodData& lines, Index coefficients) {
  const Index modes = std::min(coefficients, lines.training.shape.n / 4);
  const PatchPod pod = PatchPod::fit(lines.unshared(), PodKind::snapshot, lines.field.space(), modes);
  snapshot_estimate = ChannelErrors(lines.validation, pod.reconstruct(lines.validation)).mean_vrmse();
}

PatchPod PodBaseline::for_fields(const Extent& size, Index coefficients) const {
  return (for_own_size && size == field ? *for_own_size : for_any_size).within(coefficients, size);
}

io::TensorFile PodBaseline::to_tensors() const {
  io::TensorFile file;
  store_pod(for_any_size, "", file);
  if (for_own_size) store_pod(*for_own_size, name_of(for_own_size->kind) + ".", file);
  file.tensors["field"] = {.shape = {3}, .values = {field.begin(), field.end()}};
  if (snapshot_estimate) file.tensors["snapshot_estimate"].values = {static_cast<float>(*snapshot_estimate)};
  return file;
}

PodBaseline PodBaseline::from_tensors(io::TensorFile file, Index channels, const std::string& source) {
  PodBaseline baseline{.for_any_size = take_pod(file, "", channels, source)};
  if (const std::vector<float>& field = file.tensors["field"].values; field.size() == 3)
    baseline.field = each_axis([&](int axis) { return static_cast<Index>(field[axis]); });
  if (const std::vector<float>& estimate = file.tensors["snapshot_estimate"].values; !estimate.empty())
    baseline.snapshot_estimate = estimate.front();
  for (const PodKind kind : {PodKind::random, PodKind::aligned, PodKind::snapshot}) {
    if (!file.tensors.contains(name_of(kind) + ".mean")) continue;
    baseline.for_own_size.emplace(take_pod(file, name_of(kind) + ".", channels, source)).kind = kind;
  }
  return baseline;
}

}  // namespace whorl::physics
