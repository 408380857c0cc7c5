// Batch and group normalisation, in separate steps so that the sums can be all-reduced over ranks in between:
//
//   forward:   Moments, (reduce), Statistics, Apply
//   backward:  GradientMoments, ParameterGradient, (reduce), GradientMeans, ApplyBackward
//
// The samples form `sets` that are normalised separately, and the channels form `groups` whose channels are normalised
// together. Batch norm has one set and a group for each channel. Group norm has a set for each sample.
//
// The small tensors between the steps hold two rows of channels for each set. Sums are float64, and are followed by the
// number of cells in a set, so that the same all-reduce adds up that count too.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::norm {

struct Layout {
  Index sets = 1;
  Index channels = 1;
  Index groups = 1;

  constexpr Shape pairs() const { return {.n = sets, .w = 2, .c = channels}; }
  constexpr Shape sums() const { return {.c = pairs().size() + 1}; }
  constexpr Index at(Index set, Index row, Index channel) const { return (set * 2 + row) * channels + channel; }
  constexpr Index count_at() const { return pairs().size(); }
};

/// Sums x and x^2.
struct Moments {
  static constexpr std::string_view name = "norm.moments";
  Layout layout;
  View x;
  Output sums;  ///< Always overwritten.

  auto operands() { return std::tie(x, sums); }
  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return sums; }
};

/// Computes the mean and the reciprocal standard deviation, and updates the running statistics if they are present. If
/// `sums` is absent, the results come from the running statistics instead.
struct Statistics {
  static constexpr std::string_view name = "norm.statistics";
  Layout layout;
  double epsilon = 1e-5;
  double momentum = 0.1;
  View sums;
  View running_mean;
  View running_variance;
  View statistics;

  auto operands() { return std::tie(sums, running_mean, running_variance, statistics); }
  constexpr const View& subject() const { return statistics; }
};

/// y = normalised x * weight + bias
struct Apply {
  static constexpr std::string_view name = "norm.apply";
  Layout layout;
  View x;
  View statistics;
  View weight;
  View bias;
  View y;

  auto operands() { return std::tie(x, statistics, weight, bias, y); }
  constexpr const View& subject() const { return x; }
};

/// Sums dy and dy * normalised x.
struct GradientMoments {
  static constexpr std::string_view name = "norm.gradient_moments";
  Layout layout;
  View x;
  View statistics;
  View dy;
  Output sums;  ///< Always overwritten.

  auto operands() { return std::tie(x, statistics, dy, sums); }
  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return sums; }
};

/// Adds one row of the gradient moments over the sets: row 0 is the bias's gradient and row 1 the weight's.
struct ParameterGradient {
  static constexpr std::string_view name = "norm.parameter_gradient";
  Layout layout;
  Index row = 0;
  View sums;
  Output gradient;

  auto operands() { return std::tie(sums, gradient); }
  constexpr const View& subject() const { return gradient; }
};

/// Averages the gradient moments, times the weight, over each group.
struct GradientMeans {
  static constexpr std::string_view name = "norm.gradient_means";
  Layout layout;
  View sums;
  View weight;
  View means;

  auto operands() { return std::tie(sums, weight, means); }
  constexpr const View& subject() const { return means; }
};

/// dx = (dy * weight - first mean - normalised x * second mean) / standard deviation
struct ApplyBackward {
  static constexpr std::string_view name = "norm.apply_backward";
  Layout layout;
  View x;
  View statistics;
  View weight;
  View means;
  View dy;
  Output dx;

  auto operands() { return std::tie(x, statistics, weight, means, dy, dx); }
  constexpr const View& subject() const { return x; }
};

}  // namespace whorl::kernels::norm
