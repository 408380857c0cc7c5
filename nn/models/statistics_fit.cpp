#include <whorl/io/loading/loader.h>
#include <whorl/nn/models/conditions.h>
#include <whorl/nn/models/statistics_fit.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/slicing.h>
#include <whorl/physics/linear_algebra.h>
#include <whorl/physics/patches.h>

namespace whorl::nn {
namespace {

constexpr Index most_factors = 24;
constexpr Index most_coarse_values = 512;

Index coarse_values(const Architecture& own, const Extent& window) {
  return own.input_channels() * volume(each_axis([&](int axis) { return own.dense_field[axis] / window[axis]; }));
}

Extent window_for(const Architecture& own) {
  Extent window{1, 1, 1};
  for (Index side = 2; coarse_values(own, window) > most_coarse_values && window != own.dense_field; ++side)
    window = each_axis([&](int axis) { return std::min(side, own.dense_field[axis]); });
  return window;
}

physics::Rows part_of(const physics::Rows& all, Range rows, Range columns) {
  physics::Rows part{.length = columns.count};
  for (Index row = rows.first; row < rows.end(); ++row)
    std::ranges::copy(all[row].subspan(columns.first, columns.count), std::back_inserter(part.values));
  return part;
}

/// Zeroes the centred statistics that vary only by rounding, such as the mean of u du/dx along a period. The regression
/// would scale them up like any other.
void drop_rounding(physics::Rows& inputs, std::span<const float> centre, Index factors, Index channels) {
  const auto rms_of = [&](Index factor) { return std::sqrt(centre[std::min(factor, factors - 1) * (factors + 1)]); };
  for (Index column = 0; column < inputs.length; ++column) {
    const Index coarse = column - factors * factors;
    const float size = coarse < 0 ? rms_of(column / factors) * rms_of(column % factors) : rms_of(coarse % channels);
    float largest = 0;
    for (Index row = 0; row < inputs.count(); ++row) largest = std::max(largest, std::abs(inputs[row][column]));
    for (Index row = 0; row < inputs.count() && largest < 1e-4F * size; ++row) inputs[row][column] = 0;
  }
}

/// Returns a weight for each of the centred inputs.
std::vector<float> best_regression(const physics::Rows& inputs, const physics::Rows& target, Index products) {
  static constexpr std::array ridges{10.0, 1.0, 0.1, 1e-2, 1e-3, 1e-4};
  const Range known{.count = 3 * inputs.count() / 4};
  const Range unseen{.first = known.end(), .count = inputs.count() - known.count};
  // Absolute errors, so that one outlier does not decide.
  const auto error_of = [&](std::span<const float> guess) {
    double error = 0;
    for (Index i = 0; i < unseen.count; ++i) error += std::abs(guess[i] - target.values[unseen.first + i]);
    return error;
  };
  double least = 0.9 * error_of(std::vector<float>(unseen.count));
  std::optional<std::pair<Range, double>> best;
  for (const Range columns : {Range{0, products}, Range{products, inputs.length - products}, Range{0, inputs.length}}) {
    const std::vector<physics::Rows> fits =
        physics::ridge_regressions(part_of(inputs, known, columns), part_of(target, known, {.count = 1}), ridges);
    for (std::size_t i = 0; i < ridges.size(); ++i) {
      const double error = error_of(physics::expand(part_of(inputs, unseen, columns), fits[i]).values);
      if (error < least) std::tie(least, best) = std::pair(error, std::pair(columns, ridges.at(i)));
    }
  }
  std::vector<float> weights(inputs.length);
  if (!best) return weights;
  const auto [columns, ridge] = *best;
  const physics::Rows all = part_of(inputs, {.count = inputs.count()}, columns);
  std::ranges::copy(physics::ridge_regressions(all, target, std::array{ridge}).front().values, &weights[columns.first]);
  return weights;
}

}  // namespace

StatisticsFit::StatisticsFit(Architecture architecture)
    : own_(std::move(architecture)),
      factors_(std::min(own_.input_channels() * (1 + own_.dimensions), most_factors)),
      window_(window_for(own_)),
      centre_(
          declare("centre", {.shape = {.c = factors_ * factors_ + coarse_values(own_, window_)}, .learned = false})),
      weight_(declare(
          "weight",
          {.shape = {.n = std::ssize(own_.task.targets), .c = centre_.shape.c}, .stored_axes = 2, .learned = false})),
      bias_(declare("bias", {.shape = {.c = weight_.shape.n}, .learned = false})) {}

Tensor StatisticsFit::statistics_of(const Tensor& x) const {
  const Shape& shape = x.shape();
  std::vector<Tensor> factors{x};
  for (int axis = 3 - own_.dimensions; axis < 3; ++axis) {
    const Extent one = each_axis([&](int other) { return Index{other == axis}; });
    const auto padded = [&](Boundary edge) { return pad(x, {.before = one, .after = one}, {edge, edge, edge}); };
    // An edge goes on in a straight line, which makes its difference one-sided.
    const Tensor wide = own_.periodic[axis] || shape.space()[axis] == 1
                            ? padded(Boundary::periodic)
                            : 2 * padded(Boundary::replicate) - padded(Boundary::reflect);
    factors.push_back(crop(wide, each_axis([&](int other) { return 2 * one[other]; }), shape.space()) -
                      crop(wide, {}, shape.space()));
  }
  const Index cells = volume(shape.space());
  const Tensor columns = reshape(take_channels(cat(factors), 0, factors_), {.n = shape.n, .w = cells, .c = factors_});
  const Tensor products = scale(bmm(transpose(columns, Axis::w, Axis::c), columns), 1 / static_cast<float>(cells));
  return concatenate(reshape(products, {.n = shape.n, .c = factors_ * factors_}),
                     reshape(average_pool(x, window_), {.n = shape.n, .c = coarse_values(own_, window_)}));
}

Tensor StatisticsFit::forward(const Tensor& x) {
  return add_bias(conv(statistics_of(x) - centre_.value, weight_.value), bias_.value);
}

void StatisticsFit::fit(const io::Dataset& data, const io::Normalization& normalization) const {
  const NoGradient no_gradient;
  const Index affordable = std::clamp<Index>((Index{1} << 27) / volume(own_.dense_field), 64, 2048);
  if (data.size() < 8) return;
  io::Loader loader(data, weight_.value.device(),
                    {.shuffle = false,
                     .normalization = normalization,
                     .task = own_.task,
                     .resident_bytes = 0,
                     .epoch_size = std::min(affordable, data.size())});
  physics::Rows inputs{.length = centre_.shape.c};
  physics::Rows targets{.length = weight_.shape.n};
  for (const io::Batch& batch : loader.epoch(0)) {
    const Tensor x = Conditions::of(batch, own_.task.conditioning).after(batch.input);
    std::ranges::copy(statistics_of(x).values(), std::back_inserter(inputs.values));
    std::ranges::copy(batch.target.values(), std::back_inserter(targets.values));
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(inputs.values, is_finite)) return;
  const std::vector<float> centre = physics::remove_mean(inputs);
  centre_.assign(centre);
  drop_rounding(inputs, centre, factors_, own_.input_channels());
  bias_.assign(physics::remove_mean(targets));
  std::vector<float> weights;
  for (Index target = 0; target < targets.length; ++target) {
    const physics::Rows column = part_of(targets, {.count = targets.count()}, {.first = target, .count = 1});
    std::ranges::copy(best_regression(inputs, column, factors_ * factors_), std::back_inserter(weights));
  }
  weight_.assign(weights);
}

}  // namespace whorl::nn
