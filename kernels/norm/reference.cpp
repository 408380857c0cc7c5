#include <whorl/kernels/norm/op.h>
#include <whorl/kernels/reference.h>

#include <cmath>

namespace whorl::kernels::norm {
namespace {

/// Calls `visit(index, first, second, channel)`, with the places of a value's pair in the small tensors.
template <class Visit>
void for_each_element(const Layout& layout, const View& x, const Visit& visit) {
  for (Index i = 0; i < x.size(); ++i) {
    const Index set = i / (x.size() / layout.sets);
    const Index channel = i % layout.channels;
    visit(i, layout.at(set, 0, channel), layout.at(set, 1, channel), channel);
  }
}

std::span<double> start_sums(const Layout& layout, const View& x, const Output& output) {
  const auto sums = start_sum(output);
  sums.back() = static_cast<double>(x.shape.cells()) / static_cast<double>(layout.sets);
  return sums;
}

/// The mean of one row of the sums over a channel's group, each times its weight if there are weights.
double group_mean(const Layout& layout, const View& sums, const View& weight, Index set, Index row, Index channel) {
  const Index size = layout.channels / layout.groups;
  double total = 0;
  for (Index other = 0; other < layout.channels; ++other) {
    if (other / size != channel / size) continue;
    total += values(sums)[layout.at(set, row, other)] * (weight.data != nullptr ? values(weight)[other] : 1);
  }
  return total / (values(sums).back() * static_cast<double>(size));
}

void moments(const Moments& args, const Context& /*context*/) {
  const auto sums = start_sums(args.layout, args.x, args.sums);
  for_each_element(args.layout, args.x, [&](Index i, Index first, Index second, Index /*channel*/) {
    sums[first] += values(args.x)[i];
    sums[second] += values(args.x)[i] * values(args.x)[i];
  });
}

void statistics(const Statistics& args, const Context& /*context*/) {
  const Layout& layout = args.layout;
  const auto running_mean = values(args.running_mean);
  const auto running_variance = values(args.running_variance);
  const bool measured = args.sums.data != nullptr;
  for (Index set = 0; set < layout.sets; ++set) {
    for (Index c = 0; c < layout.channels; ++c) {
      const double mean = measured ? group_mean(layout, args.sums, {}, set, 0, c) : running_mean[c];
      const double variance =
          measured ? group_mean(layout, args.sums, {}, set, 1, c) - mean * mean : running_variance[c];
      values(args.statistics)[layout.at(set, 0, c)] = mean;
      values(args.statistics)[layout.at(set, 1, c)] = 1 / std::sqrt(variance + args.epsilon);
      if (!measured || running_mean.empty() || values(args.sums).back() < 2) continue;
      const double count = values(args.sums).back();
      running_mean[c] = (1 - args.momentum) * running_mean[c] + args.momentum * mean;
      running_variance[c] = (1 - args.momentum) * running_variance[c] + args.momentum * variance * count / (count - 1);
    }
  }
}

double normalised(const View& x, const View& statistics, Index i, Index first, Index second) {
  return (values(x)[i] - values(statistics)[first]) * values(statistics)[second];
}

void apply(const Apply& args, const Context& /*context*/) {
  for_each_element(args.layout, args.x, [&](Index i, Index first, Index second, Index c) {
    values(args.y)[i] =
        normalised(args.x, args.statistics, i, first, second) * values(args.weight)[c] + values(args.bias)[c];
  });
}

void gradient_moments(const GradientMoments& args, const Context& /*context*/) {
  const auto sums = start_sums(args.layout, args.x, args.sums);
  for_each_element(args.layout, args.x, [&](Index i, Index first, Index second, Index /*channel*/) {
    sums[first] += values(args.dy)[i];
    sums[second] += values(args.dy)[i] * normalised(args.x, args.statistics, i, first, second);
  });
}

void parameter_gradient(const ParameterGradient& args, const Context& /*context*/) {
  const auto gradient = start_sum(args.gradient);
  for (Index set = 0; set < args.layout.sets; ++set) {
    for (Index c = 0; c < args.layout.channels; ++c) gradient[c] += values(args.sums)[args.layout.at(set, args.row, c)];
  }
}

void gradient_means(const GradientMeans& args, const Context& /*context*/) {
  for_each_value(args.layout.pairs(), [&](Index set, const Extent& row, Index c) {
    at(args.means, set, row, c) = group_mean(args.layout, args.sums, args.weight, set, row[2], c);
  });
}

void apply_backward(const ApplyBackward& args, const Context& /*context*/) {
  const auto dx = start_sum(args.dx);
  const auto means = values(args.means);
  for_each_element(args.layout, args.x, [&](Index i, Index first, Index second, Index c) {
    const double centred = values(args.dy)[i] * values(args.weight)[c] - means[first] -
                           normalised(args.x, args.statistics, i, first, second) * means[second];
    dx[i] += centred * values(args.statistics)[second];
  });
}

const Register moments_row(reference(moments));
const Register statistics_row(reference(statistics));
const Register apply_row(reference(apply));
const Register gradient_moments_row(reference(gradient_moments));
const Register parameter_gradient_row(reference(parameter_gradient));
const Register gradient_means_row(reference(gradient_means));
const Register apply_backward_row(reference(apply_backward));

}  // namespace
}  // namespace whorl::kernels::norm
