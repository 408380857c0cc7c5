// The norm's steps that touch only a few numbers for each channel, for the CPU and CUDA alike. `compute(args, i)`
// writes value `i` of a step's result.
#pragma once

#include <whorl/kernels/host_device.h>
#include <whorl/kernels/norm/op.h>

#include <cmath>

namespace whorl::kernels::norm {

/// Returns the mean of one row of the sums over a channel's group. If `weight` is given, each channel is weighted.
WHORL_HOST_DEVICE inline double group_mean(const Layout& layout, const double* sums, const float* weight, Index set,
                                           Index row, Index channel) {
  const Index size = layout.channels / layout.groups;
  const Index first = channel / size * size;
  double total = 0;
  for (Index c = first; c < first + size; ++c)
    total += sums[layout.at(set, row, c)] * (weight != nullptr ? weight[c] : 1);
  return total / (sums[layout.count_at()] * static_cast<double>(size));
}

WHORL_HOST_DEVICE inline void compute(const Statistics& args, Index i) {
  const Layout& layout = args.layout;
  const Index set = i / (2 * layout.channels);
  const Index channel = i % layout.channels;
  const bool is_mean = i == layout.at(set, 0, channel);
  const auto* sums = args.sums.as<double>();
  float* running = is_mean ? args.running_mean.as() : args.running_variance.as();

  double value = 0;
  if (sums == nullptr) {
    value = running[channel];
  } else {
    const double mean = group_mean(layout, sums, nullptr, set, 0, channel);
    value = is_mean ? mean : group_mean(layout, sums, nullptr, set, 1, channel) - mean * mean;
    if (!is_mean && value < 0) value = 0;
    // A variance needs more than one cell. A rank that has no samples and does not share its statistics has no cells.
    if (const double count = sums[layout.count_at()]; running != nullptr && count > 1) {
      const double unbiased = is_mean ? value : value * count / (count - 1);
      running[channel] += static_cast<float>(args.momentum * (unbiased - running[channel]));
    }
  }
  args.statistics.as()[i] = static_cast<float>(is_mean ? value : 1 / sqrt(value + args.epsilon));
}

WHORL_HOST_DEVICE inline void compute(const ParameterGradient& args, Index channel) {
  double total = 0;
  for (Index set = 0; set < args.layout.sets; ++set)
    total += args.sums.as<double>()[args.layout.at(set, args.row, channel)];
  put(args.gradient.as()[channel], static_cast<float>(total), args.gradient.accumulate);
}

WHORL_HOST_DEVICE inline void compute(const GradientMeans& args, Index i) {
  const Index row = i / args.layout.channels;
  args.means.as()[i] = static_cast<float>(
      group_mean(args.layout, args.sums.as<double>(), args.weight.as(), row / 2, row % 2, i % args.layout.channels));
}

}  // namespace whorl::kernels::norm
