#include <whorl/codec/multiscale/interpolation.h>
#include <whorl/codec/multiscale/pyramid.h>

namespace whorl::codec {
namespace {

/// Calls `visit(offset, step)` for each cell, where `offset` is the cell's distance from the first in memory.
template <class Visit>
void for_each_cell(const Grid& grid, std::span<const float> steps, const Visit& visit) {
  const Index width = grid.width();
  for_each_row(grid.size(), [&](const GridIndex& row) {
    const Index first = grid.layout().distance(row);
    const float step = steps[row[time_axis]];
    for (Index offset = first; offset < first + width; ++offset) visit(offset, step);
  });
}

void divide_by_steps(Grid& grid, std::span<const float> steps) {
  for_each_cell(grid, steps, [values = grid.at({})](Index i, float step) { values[i] *= 1 / step; });
}

/// Errors of the odd cells that will round to 0 are better shared with the even cells, as in a wavelet's update step.
void share_lost_errors(const Field& odd, int axis, Grid& even) {
  Grid lost = Interpolation(even, axis, odd.values.size()).values;
  for_each_cell(lost, odd.steps, [values = odd.values.at({}), errors = lost.at({})](Index k, float step) {
    const float error = values[k] - errors[k];
    const float size = error * error / (0.42F * step * step);
    errors[k] = error / (1 + size * size);
  });
  if (!odd.holes.empty()) {
    for_each_cell(lost, odd.steps, [holes = odd.holes.at({}), errors = lost.at({})](Index k, float /*step*/) {
      errors[k] *= 1 - holes[k];
    });
  }
  spread_to_even(lost, axis, even);
}

}  // namespace

/// One level's share of a field.
template <class Coder>
struct PyramidCoder<Coder>::Halves {
  Field even;
  Field odd;
};

template <class Coder>
PyramidCoder<Coder>::PyramidCoder(Coder& coder, const GridIndex& size, const Plan& plan, Goal goal)
    : coder_(coder), size_(size), goal_(goal), bands_(coder, goal) {
  const bool relates_frames = coder.code_bit(plan.relates_frames);
  SymbolTable<grid_axes> axes;
  SymbolTable<2> roughness;
  NumberCoder shrinks;
  Index shrink = 0;
  Index frames = 1;
  for (GridIndex whole = size; cells_of(whole) > 1;) {
    const Plan::Level planned = Coder::is_encoder ? plan.levels[levels_.size()] : Plan::Level();
    int axis = coder.code(planned.axis, axes);
    while (whole[axis] == 1) axis = (axis + 1) % grid_axes;  // only in a damaged code
    const GridIndex even = size_of_half(whole, axis, Parity::even);
    const GridAxes related =
        each_grid_axis([&](int other) { return even[other] > 1 && (other != time_axis || relates_frames); });
    levels_.push_back({.axis = axis,
                       .size = whole,
                       .related = related,
                       .layout = Layout(even, related),
                       .step = coarsest_step_,
                       .frames = frames});
    shrink = std::clamp<Index>(shrink + shrinks.code(coder, planned.shrink - shrink) % 64, 0, Plan::most_shrink);
    levels_.back().is_rough = coder.code(planned.is_rough ? 1 : 0, roughness) != 0;
    levels_.back().shrinks = shrink > 0;
    coarsest_step_ *= 1 - static_cast<float>(shrink) / 64;
    frames *= axis == time_axis ? 2 : 1;
    whole = even;
  }
}

/// Returns the step of each frame of a level's odd cells.
template <class Coder>
std::vector<float> PyramidCoder<Coder>::steps_of(const Level& level, const Field& field) {
  const Index first = level.axis == time_axis ? level.frames : 0;
  std::vector<float> steps;
  for (Index frame = first; frame < std::ssize(field.steps); frame += first + level.frames)
    steps.push_back((field.is_whole ? 1 : level.step) * field.steps[frame]);
  return steps;
}

template <class Coder>
auto PyramidCoder<Coder>::split(const Field& field) const -> std::vector<Halves> {
  // A frame with a small step cannot take the errors of one with a large step.
  const bool are_frames_alike = std::ranges::max(field.steps) < 2 * std::ranges::min(field.steps);
  std::vector<Halves> all(levels_.size());
  for (std::size_t i = 0; i < levels_.size(); ++i) {
    const Level& level = levels_[i];
    auto& [even, odd] = all[i];
    odd.steps = steps_of(level, field);
    for (const auto part : {&Field::values, &Field::holes}) {
      const Grid& whole = (i == 0 ? field : all[i - 1].even).*part;
      if (whole.empty()) continue;
      even.*part = take_half(whole, level.axis, Parity::even, level.layout);
      odd.*part = take_half(whole, level.axis, Parity::odd, level.layout);
      if (i > 0) all[i - 1].even.*part = {};
    }
    if (Coder::is_encoder && goal_ == Goal::mean_error && level.shrinks && !field.is_whole &&
        (level.axis != time_axis || are_frames_alike))
      share_lost_errors(odd, level.axis, even.values);
  }
  return all;
}

template <class Coder>
Grid PyramidCoder<Coder>::code_coarsest(const Field& field, const Grid& coarsest) {
  const float step = (field.is_whole ? 1 : coarsest_step_) * field.steps.front();
  Grid restored({1, 1, 1, 1}, layout_before(levels_.size()));
  const Index steps = coarsest_.code(coder_, Coder::is_encoder ? std::lrint(*coarsest.at({}) / step) : 0);
  *restored.at({}) = step * static_cast<float>(steps);
  return restored;
}

template <class Coder>
Grid PyramidCoder<Coder>::code(const Field& field) {
  std::vector<Halves> halves = split(field);
  Grid restored = code_coarsest(field, (levels_.empty() ? field : halves.back().even).values);
  Grid magnitudes(restored.size(), restored.layout());
  std::vector<CodedBand> coded(levels_.size());
  for (std::size_t i = levels_.size(); i-- > 0;) {
    const Level& level = levels_[i];
    Field odd = std::move(halves[i].odd);
    auto [values, curvature] = Interpolation(restored, level.axis, size_of_half(level.size, level.axis, Parity::odd));
    Grid interpolated;
    if (level.is_rough) {
      interpolated = values;
      divide_by_steps(interpolated.add(values.fill(restored.mean()), -1), odd.steps);
    }
    if (field.is_whole) values.transform(nearest_whole);
    divide_by_steps(curvature, odd.steps);
    if constexpr (Coder::is_encoder) divide_by_steps(odd.values.add(values, -1), odd.steps);
    if (i + 1 < levels_.size())
      magnitudes = repeat_cells(magnitudes, levels_[i + 1].axis, restored.size(), level.layout);

    Band band{.axis = level.axis,
              .related = level.related,
              .is_whole = field.is_whole,
              .curvature = std::move(curvature),
              .interpolated = std::move(interpolated),
              .holes = std::move(odd.holes),
              .coarser_magnitudes = std::move(magnitudes)};
    std::vector<const CodedBand*> earlier;
    earlier.reserve(channels_.size());
    for (const std::vector<CodedBand>& channel : channels_) earlier.push_back(&channel[i]);
    coded[i] = bands_.code(band, earlier, odd.values);
    magnitudes = std::move(band.coarser_magnitudes);
    if (i > 0) magnitudes.transform([](float value) { return value / 4; }).add(coded[i].magnitudes, 0.75F);

    for_each_cell(values, odd.steps, [sums = values.at({}), errors = coded[i].errors.at({})](Index k, float step) {
      sums[k] += step * errors[k];
    });
    restored = interleave(restored, values, level.axis, layout_before(i));
  }
  channels_.push_front(std::move(coded));
  if (channels_.size() > 2) channels_.pop_back();
  return restored;
}

template class PyramidCoder<RangeEncoder>;
template class PyramidCoder<RangeDecoder>;

}  // namespace whorl::codec
