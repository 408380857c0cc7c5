#include <whorl/io/select/space_axes.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/inference.h>
#include <whorl/nn/infer/periodicity.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace whorl::nn {
namespace {

constexpr Index probed_lines = 4096;  ///< For each sample.

/// How the values along an axis behave where its end meets its start. Each figure is a mean squared difference, over
/// that between the cells just beside the seam.
struct Seam {
  double lines = 0;
  double jump = 0;      ///< The highest across the seam, among all channels' first and second differences.
  double contrast = 0;  ///< Between cells that lie far apart, in the smoothest channel.
  double step = 0;      ///< Across the seam, in that channel. It is near 1 if the ends meet, and else near `contrast`.
};

/// Sums of squared differences over the lines of one channel.
struct SeamSums {
  std::array<double, 2> across{};  ///< First and second differences.
  std::array<double, 2> beside{};
  double far = 0;

  /// `line` holds the last three cells and then the first three.
  void add(const std::array<double, 6>& line, double middle) {
    const auto first = [&](int i) { return std::pow(line[i + 1] - line[i], 2); };
    const auto second = [&](int i) { return std::pow(line[i + 1] - 2 * line[i] + line[i - 1], 2); };
    across[0] += first(2);
    beside[0] += (first(1) + first(3)) / 2;
    across[1] += (second(2) + second(3)) / 2;
    beside[1] += (second(1) + second(4)) / 2;
    far += (std::pow(middle - line[2], 2) + std::pow(middle - line[3], 2)) / 2;
  }
};

/// Reads a few planes across the axis, and only the centre of large ones.
Seam seam_along(int axis, const FieldEvidence& evidence) {
  const Extent& size = evidence.size;
  if (size[axis] < 6) return {};
  io::Box plane{.size = size};
  plane.size[axis] = 1;
  while (volume(plane.size) > probed_lines) *std::ranges::max_element(plane.size) /= 2;
  plane.origin = each_axis([&](int other) { return (size[other] - plane.size[other]) / 2; });

  Seam seam;
  std::vector<SeamSums> channels;
  for (const FieldSource& source : evidence.samples) {
    const auto plane_at = [&](Index position) {
      plane.origin[axis] = position;
      return source(plane);
    };
    const Tensor centre = plane_at(size[axis] / 2);
    const std::vector<float> middle = centre.values();
    std::array<std::vector<float>, 6> planes;
    for (Index i = 0; i < 6; ++i) planes[i] = plane_at((size[axis] - 3 + i) % size[axis]).values();
    channels.resize(centre.shape().c);
    seam.lines += static_cast<double>(centre.shape().cells());
    for (std::size_t i = 0; i < middle.size(); ++i) {
      std::array<double, 6> line{};
      std::ranges::transform(planes, line.begin(), [&](const std::vector<float>& values) { return values[i]; });
      channels[i % channels.size()].add(line, middle[i]);
    }
  }
  for (const SeamSums& sums : channels) {
    if (sums.far + sums.across[0] == 0) continue;
    // Differences that are this small beside the field's own variation do a model no harm.
    const double negligible = 1e-5 * (sums.far + sums.across[0]);
    for (int order = 0; order < 2; ++order)
      seam.jump = std::max(seam.jump, sums.across[order] / (sums.beside[order] + negligible));
    const double beside = sums.beside[0] + negligible;
    if (sums.far / beside <= seam.contrast) continue;
    seam.contrast = sums.far / beside;
    seam.step = sums.across[0] / beside;
  }
  return seam;
}

/// Whether the length, or else the number of cells, is that of whole periods. An unknown period is taken to fit.
bool holds_whole_periods(const Period& period, Index cells, double length) {
  if (period.length <= 0 || length <= 0) return period.cells <= 0 || cells % period.cells == 0;
  const double periods = std::max(std::round(length / period.length), 1.0);
  return std::abs(length - periods * period.length) < 0.5 * length / static_cast<double>(cells);
}

bool repeats_along(int axis, const Period& period, const FieldEvidence& evidence) {
  const Index cells = evidence.size[axis];
  const double length = evidence.length[axis];
  const bool fits = holds_whole_periods(period, cells, length);
  const Seam seam = seam_along(axis, evidence);
  // Few lines leave more to chance, and a field of the right size needs stronger evidence against it.
  const double chance = 1 + 10 / std::sqrt(seam.lines + 1);
  const double usual = std::max(period.jump, 1.0);
  if (seam.jump > (fits ? 8 : 2) * chance * usual) return false;
  // A rough field cannot jump by much, but its ends may differ as much as any two distant cells.
  if (seam.contrast > 2 * chance * usual && seam.step > std::pow(seam.contrast, 0.75)) return false;
  if (fits) return true;
  if (seam.contrast > chance) return seam.step < std::sqrt(seam.contrast);
  return (period.length <= 0 || length <= 0) && cells > period.cells;
}

FieldEvidence evidence_in(const io::Dataset& all, const io::Normalization& normalization) {
  const io::Dataset data = all.subset(run_of_equal_extents(all, 0));
  FieldEvidence evidence{.size = data.extent(0), .spanned = io::spanned_axes(data)};
  for (int axis = 0; axis < 3; ++axis) {
    if (data.coordinates(0)[axis].size() < 2) continue;
    const std::vector<double> gaps = io::gaps_between(data.coordinates(0)[axis]);
    evidence.length[axis] = std::abs(std::reduce(gaps.begin(), gaps.end()));
  }
  const Index count = std::min(data.size(), FieldEvidence::most_samples);
  for (Index i = 0; i < count; ++i)
    evidence.samples.push_back(source_of(data, io::stratified_sample(data.size(), i, count), normalization, {}));
  return evidence;
}

io::AxisSet periodic_in_training(const TrainedModel& model) {
  const Architecture& architecture = model.network->architecture();
  return each_axis([&](int axis) {
    return model.geometry.periodic[axis] || architecture.periodic[axis] || architecture.task.periodic[axis];
  });
}

}  // namespace

io::AxisSet periodic_axes(const TrainedModel& model, const FieldEvidence& evidence) {
  return each_axis([&](int axis) {
    const Period& period = model.periods[axis];
    // A slice may leave one whole period, as when it drops a solver's ghost cells.
    if (!evidence.spanned[axis] && evidence.size[axis] != period.cells) return false;
    if (evidence.declared) return (*evidence.declared)[axis];
    return periodic_in_training(model)[axis] && repeats_along(axis, period, evidence);
  });
}

io::AxisSet periodic_axes(const TrainedModel& model, const io::Dataset& data) {
  const std::string& letters = model.application.periodic;
  if (letters == "none" || (letters.empty() && periodic_in_training(model) == io::AxisSet{})) return {};
  FieldEvidence evidence = evidence_in(data, model.normalization);
  if (!letters.empty()) evidence.declared = io::declared_axes("periodic"_option, letters, data);
  return periodic_axes(model, evidence);
}

std::array<Period, 3> measure_periods(const TrainedModel& model, const io::Dataset& training) {
  const io::AxisSet periodic = periodic_in_training(model);
  if (periodic == io::AxisSet{}) return {};
  const FieldEvidence evidence = evidence_in(training, model.normalization);
  return each_axis([&](int axis) {
    if (!periodic[axis]) return Period();
    return Period{
        .cells = evidence.size[axis], .length = evidence.length[axis], .jump = seam_along(axis, evidence).jump};
  });
}

}  // namespace whorl::nn
