#include <whorl/kernels/norm/small_steps.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/norm/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

/// One set of samples, with its part of the small tensors spread along a row.
struct Set {
  Set(const norm::Layout& layout, const View& x, Index index)
      : cells(x.shape.cells() / layout.sets),
        first(index * cells * layout.channels),
        pair(layout.at(index, 0, 0)),
        channels(layout.channels),
        rows(cells, channels) {}

  std::vector<float> spread(const float* values) const {
    return rows.repeat([&](Index channel) { return values[channel]; });
  }
  std::vector<float> spread(const View& pairs, Index row) const { return spread(pairs.as() + pair + row * channels); }

  Index cells;
  Index first;
  Index pair;
  Index channels;
  cpu::ChannelRows rows;
};

/// Returns the mean of a few cells from across the set, since a single cell might be a corner or an outlier.
std::vector<float> rough_mean(const Set& set, const float* x) {
  constexpr Index probes = 31;
  return set.rows.repeat([&](Index channel) {
    double sum = 0;
    for (Index i = 0; i < probes; ++i) sum += x[(2 * i + 1) * set.cells / (2 * probes) * set.channels + channel];
    return static_cast<float>(sum / probes);
  });
}

// Summing the differences from a rough mean keeps float sums of squares accurate when the mean is large.
void moments(const norm::Moments& args) {
  auto* const sums = args.sums.as<double>();
  for (Index index = 0; index < args.layout.sets; ++index) {
    const Set set(args.layout, args.x, index);
    const float* x = args.x.as() + set.first;
    const std::vector<float> origin = rough_mean(set, x);
    const auto shifted = sum_by_channel<2>(set.rows, [x, origin = origin.data()](Index row, Chunk chunk) HWY_ATTR {
      const Vector distance = chunk.load(x + row) - chunk.load(origin);
      return std::array{distance, distance * distance};
    });
    const auto count = static_cast<double>(set.cells);
    for (Index c = 0; c < set.channels; ++c) {
      sums[set.pair + c] = shifted[c] + count * origin[c];
      sums[set.pair + set.channels + c] = shifted[set.channels + c] + origin[c] * (2 * shifted[c] + count * origin[c]);
    }
    sums[args.layout.count_at()] = count;
  }
}

void apply(const norm::Apply& args) {
  for (Index index = 0; index < args.layout.sets; ++index) {
    const Set set(args.layout, args.x, index);
    const std::vector<float> mean = set.spread(args.statistics, 0);
    const std::vector<float> reciprocal = set.spread(args.statistics, 1);
    const std::vector<float> gain = set.rows.repeat([&](Index c) { return reciprocal[c] * args.weight.as()[c]; });
    const std::vector<float> bias = set.spread(args.bias.as());
    parallel_rows(set.rows, [x = args.x.as() + set.first, y = args.y.as() + set.first, mean = mean.data(),
                             gain = gain.data(), bias = bias.data()](Index row, Chunk chunk) HWY_ATTR {
      chunk.store(hn::MulAdd(chunk.load(x + row) - chunk.load(mean), chunk.load(gain), chunk.load(bias)), y + row);
    });
  }
}

void gradient_moments(const norm::GradientMoments& args) {
  auto* const sums = args.sums.as<double>();
  for (Index index = 0; index < args.layout.sets; ++index) {
    const Set set(args.layout, args.x, index);
    const std::vector<float> mean = set.spread(args.statistics, 0);
    const auto centred = sum_by_channel<2>(set.rows, [x = args.x.as() + set.first, dy = args.dy.as() + set.first,
                                                      mean = mean.data()](Index row, Chunk chunk) HWY_ATTR {
      const Vector gradient = chunk.load(dy + row);
      return std::array{gradient, gradient * (chunk.load(x + row) - chunk.load(mean))};
    });
    for (Index c = 0; c < set.channels; ++c) {
      const Index second = set.pair + set.channels + c;
      sums[set.pair + c] = centred[c];
      sums[second] = centred[set.channels + c] * args.statistics.as()[second];
    }
    sums[args.layout.count_at()] = static_cast<double>(set.cells);
  }
}

void apply_backward(const norm::ApplyBackward& args) {
  for (Index index = 0; index < args.layout.sets; ++index) {
    const Set set(args.layout, args.x, index);
    const float* reciprocal = args.statistics.as() + set.pair + set.channels;
    const float* means = args.means.as() + set.pair;
    // dx = dy * gain - (x - mean) * tilt - level
    const std::vector<float> mean = set.spread(args.statistics, 0);
    const auto gain = set.rows.repeat([&](Index c) { return reciprocal[c] * args.weight.as()[c]; });
    const auto tilt = set.rows.repeat([&](Index c) { return reciprocal[c] * reciprocal[c] * means[set.channels + c]; });
    const auto level = set.rows.repeat([&](Index c) { return reciprocal[c] * means[c]; });
    parallel_rows(set.rows, [args, first = set.first, mean = mean.data(), gain = gain.data(), tilt = tilt.data(),
                             level = level.data()](Index row, Chunk chunk) HWY_ATTR {
      const Vector centred = chunk.load(args.x.as() + first + row) - chunk.load(mean);
      const Vector direct = hn::MulSub(chunk.load(args.dy.as() + first + row), chunk.load(gain), chunk.load(level));
      chunk.store(hn::NegMulAdd(centred, chunk.load(tilt), direct), args.dx.as() + first + row, args.dx.accumulate);
    });
  }
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

template <class Args>
void small_step(const Args& args, const Context& /*context*/) {
  for (Index i = 0; i < args.subject().size(); ++i) compute(args, i);
}

WHORL_REGISTER_SIMD(norm::Moments, moments);
WHORL_REGISTER_SIMD(norm::Apply, apply);
WHORL_REGISTER_SIMD(norm::GradientMoments, gradient_moments);
WHORL_REGISTER_SIMD(norm::ApplyBackward, apply_backward);
const Register<norm::Statistics> statistics_row({.name = "scalar", .run = small_step});
const Register<norm::ParameterGradient> parameter_gradient_row({.name = "scalar", .run = small_step});
const Register<norm::GradientMeans> gradient_means_row({.name = "scalar", .run = small_step});

}  // namespace
}  // namespace whorl::kernels
#endif
