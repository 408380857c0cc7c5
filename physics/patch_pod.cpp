#include <whorl/core/check.h>
#include <whorl/core/shard.h>
#include <whorl/physics/patch_pod.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

namespace whorl::physics {
namespace {

// A decomposition takes a few seconds where the smaller side of its matrix is this long.
constexpr Index longest_side = 1536;
constexpr Index ample_patches = 6 * longest_side;

Index patches_in(const Extent& field, const Extent& patch) {
  return volume(each_axis([&](int axis) { return divide_up(field[axis], patch[axis]); }));
}

/// Returns the largest affordable patch that tiles the field with hardly any padding.
Extent largest_even_patch(const Shape& field) {
  Extent patch = field.space();
  while (volume(patch) * field.c > longest_side && volume(patch) > 1) {
    const int axis = split_axis(patch);
    patch[axis] = divide_up(field.space()[axis], divide_up(field.space()[axis], patch[axis] - 1));
  }
  return patch;
}

Fields samples_of(const Fields& fields, Index first, Index count) {
  const auto start = [&](Index sample) { return fields.values.begin() + fields.shape.offset(sample, 0, 0, 0); };
  return {.shape = fields.shape.with_samples(count), .values = {start(first), start(first + count)}};
}

double mean_distance(const Fields& a, const Fields& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) sum += std::abs(a.values[i] - b.values[i]);
  return sum / static_cast<double>(a.values.size());
}

}  // namespace

PatchPod PatchPod::fit(const Fields& pieces, const Extent& patch, Index modes) {
  const Index length = volume(patch) * pieces.shape.c;
  const Index count =
      length <= longest_side ? ample_patches : std::clamp<Index>((Index{1} << 25) / length, 2, longest_side);
  Rows rows{.length = length, .values = draw_patches(pieces, patch, count).values};
  PatchPod pod{.patch = patch, .mean = remove_mean(rows)};
  pod.modes = leading_modes(rows, modes);
  return pod;
}

PatchPod PatchPod::fit_within(const Fields& pieces, const Shape& field, Index coefficients, const Extent& stride) {
  // The last pieces are held out to choose the patch size, since large patches could overfit.
  const Index judges = divide_up(pieces.shape.n, 8);
  const Fields judged = samples_of(pieces, pieces.shape.n - judges, judges);
  const Fields others = samples_of(pieces, 0, std::max<Index>(pieces.shape.n - judges, 1));

  std::optional<std::pair<double, PatchPod>> best;
  const auto strides = [&](Index times) {
    return each_axis([&](int axis) { return std::min(times * stride[axis], field.space()[axis]); });
  };
  std::set<Extent> patches{strides(1), largest_even_patch(field)};
  if (2 * volume(strides(2)) * field.c <= longest_side) patches.insert(strides(2));
  for (const Extent& patch : patches) {
    const Index modes = coefficients / patches_in(field.space(), patch);
    if (modes == 0) continue;
    PatchPod pod = fit(others, patch, modes);
    const double error = mean_distance(judged, pod.reconstruct(judged));
    if (!best || error < best->first) best = {error, std::move(pod)};
  }
  if (!best) fail("No patch POD has as few as {} coefficients for fields of {}.", coefficients, field);
  const PatchPod& chosen = best->second;
  const bool is_short_of_patches =
      chosen.modes.length > longest_side || volume(chosen.patch) * 8 > volume(pieces.shape.space());
  return is_short_of_patches ? fit(pieces, chosen.patch, coefficients / patches_in(field.space(), chosen.patch))
                             : chosen;
}

Index PatchPod::coefficients(const Extent& field) const { return patches_in(field, patch) * modes.count(); }

Fields PatchPod::reconstruct(const Fields& fields) const {
  Rows rows = cut_into_patches(fields, patch);
  for (Index row = 0; row < rows.count(); ++row) {
    std::ranges::transform(rows[row], mean, rows[row].begin(),
                           [](float value, float centre) { return std::isnan(value) ? 0 : value - centre; });
  }
  if (modes.count() > 0) {
    rows = expand(project(rows, modes), modes);
  } else {
    std::ranges::fill(rows.values, 0);
  }
  for (Index row = 0; row < rows.count(); ++row)
    std::ranges::transform(rows[row], mean, rows[row].begin(), std::plus());
  return join_patches(rows, patch, fields.shape);
}

io::TensorFile PatchPod::to_tensors() const {
  const Index channels = modes.length / volume(patch);
  return {.tensors = {{"mean", {{patch[0], patch[1], patch[2], channels}, mean}},
                      {"modes", {{modes.count(), patch[0], patch[1], patch[2], channels}, modes.values}}}};
}

PatchPod PatchPod::from_tensors(io::TensorFile file, Index channels, const std::string& source) {
  io::StoredTensor& mean = file.tensors["mean"];
  io::StoredTensor& modes = file.tensors["modes"];
  require(mean.shape.size() == 4 && !mean.values.empty() && mean.shape[3] == channels && modes.shape.size() == 5 &&
              std::ranges::equal(std::span(modes.shape).subspan(1), mean.shape),
          "{} does not hold a patch POD for {} channels. Remove it, and run the train command again.", source,
          channels);
  const Index length = std::ssize(mean.values);
  return {.patch = {mean.shape[0], mean.shape[1], mean.shape[2]},
          .mean = std::move(mean.values),
          .modes = {.length = length, .values = std::move(modes.values)}};
}

}  // namespace whorl::physics
