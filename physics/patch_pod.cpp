#include <whorl/physics/patch_pod.h>

#include <algorithm>

namespace whorl::physics {

PatchPod PatchPod::fit(const Fields& fields, Kind kind, const Extent& patch, Index modes, Effort effort) {
  const bool is_quick = effort == Effort::quick;
  const Index count = is_quick ? std::clamp<Index>(24 * modes, 1024, 3072) : std::clamp<Index>(96 * modes, 4608, 12288);
  const Index tiles = patches_in(fields.shape.space(), patch);
  Rows rows{.length = volume(patch) * fields.shape.c};
  if (kind == Kind::random) {
    // Patches that overlap still more would add little.
    rows.values = draw_patches(fields, patch, std::min(count, (is_quick ? 16 : 48) * fields.shape.n * tiles)).values;
  } else {
    const Index samples = divide_up(count, tiles);
    rows = kind == Kind::snapshot ? cut_into_patches(fields, patch)
                                  : cut_into_patches(spread_samples(fields, samples), patch);
    tame_outliers(rows);
  }
  PatchPod pod{.kind = kind, .patch = patch, .mean = remove_mean(rows)};
  pod.modes = iterated_modes(rows, modes, is_quick ? 2 : 3);
  return pod;
}

PatchPod PatchPod::within(Index coefficients, const Extent& field) const {
  PatchPod fewer = *this;
  fewer.modes.values.resize(std::min(modes.count(), coefficients / patches_in(field, patch)) * modes.length);
  return fewer;
}

Fields PatchPod::reconstruct(const Fields& fields) const {
  Rows rows = cut_into_patches(zero_filled(fields), patch);
  for (Index row = 0; row < rows.count(); ++row)
    std::ranges::transform(rows[row], mean, rows[row].begin(), std::minus());
  if (modes.count() > 0) {
    rows = expand(project(rows, modes), modes);
  } else {
    std::ranges::fill(rows.values, 0);
  }
  for (Index row = 0; row < rows.count(); ++row)
    std::ranges::transform(rows[row], mean, rows[row].begin(), std::plus());
  return join_patches(rows, patch, fields.shape);
}

std::string name_of(PatchPod::Kind kind) {
  constexpr std::array names{"random", "aligned", "snapshot"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace whorl::physics
