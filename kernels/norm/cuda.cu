#include <whorl/kernels/norm/small_steps.h>
#include <whorl/kernels/cuda/channel_sums.cuh>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::norm {
namespace {

using namespace cuda;

__device__ float normalise(const Layout& layout, const View& statistics, float x, Index set, Index channel) {
  return (x - statistics.as()[layout.at(set, 0, channel)]) * statistics.as()[layout.at(set, 1, channel)];
}

struct Powers {
  const float* x;

  __device__ std::array<double, 2> operator()(Index i, Index /*set*/, Index /*channel*/) const {
    const double value = x[i];
    return {value, value * value};
  }
};

struct GradientTerms {
  GradientMoments args;

  __device__ std::array<double, 2> operator()(Index i, Index set, Index channel) const {
    const float dy = args.dy.as()[i];
    return {dy, dy * normalise(args.layout, args.statistics, args.x.as()[i], set, channel)};
  }
};

struct StoreSums {
  double* sums;
  SumLayout layout;

  __device__ void operator()(Index result, double sum) const {
    sums[result] = sum;
    if (result == 0) sums[layout.results()] = static_cast<double>(layout.cells);
  }
};

template <class Args>
SumLayout sum_layout(const Args& args) {
  return SumLayout::of(args.x, args.layout.sets, args.layout.channels, 2);
}

void moments(const Moments& args, const Context& context) {
  const SumLayout layout = sum_layout(args);
  sum_by_channel<2>(layout, Powers{args.x.as()}, StoreSums{.sums = args.sums.as<double>(), .layout = layout}, context);
}

void gradient_moments(const GradientMoments& args, const Context& context) {
  const SumLayout layout = sum_layout(args);
  sum_by_channel<2>(layout, GradientTerms{args}, StoreSums{.sums = args.sums.as<double>(), .layout = layout}, context);
}

__global__ void apply_kernel(Apply args) {
  const Index set_size = args.x.size() / args.layout.sets;
  for (const Index i : each_index(args.x.size())) {
    const Index channel = i % args.layout.channels;
    const float normalised = normalise(args.layout, args.statistics, args.x.as()[i], i / set_size, channel);
    args.y.as()[i] = normalised * args.weight.as()[channel] + args.bias.as()[channel];
  }
}

__global__ void apply_backward_kernel(ApplyBackward args) {
  const Index set_size = args.x.size() / args.layout.sets;
  for (const Index i : each_index(args.x.size())) {
    const Index set = i / set_size;
    const Index channel = i % args.layout.channels;
    const Index first = args.layout.at(set, 0, channel);
    const Index second = args.layout.at(set, 1, channel);
    const float normalised = normalise(args.layout, args.statistics, args.x.as()[i], set, channel);
    const float centred =
        args.dy.as()[i] * args.weight.as()[channel] - args.means.as()[first] - normalised * args.means.as()[second];
    put(args.dx.as()[i], centred * args.statistics.as()[second], args.dx.accumulate);
  }
}

template <class Args>
__global__ void small_step_kernel(Args args) {
  for (const Index i : each_index(args.subject().size())) compute(args, i);
}

const Register moments_row(two_stage<Moments, moments, sum_layout>());
const Register gradient_moments_row(two_stage<GradientMoments, gradient_moments, sum_layout>());
const Register apply_row(elementwise<Apply, apply_kernel>());
const Register apply_backward_row(elementwise<ApplyBackward, apply_backward_kernel>());
const Register statistics_row(elementwise<Statistics, small_step_kernel<Statistics>>());
const Register parameter_gradient_row(elementwise<ParameterGradient, small_step_kernel<ParameterGradient>>());
const Register gradient_means_row(elementwise<GradientMeans, small_step_kernel<GradientMeans>>());

}  // namespace
}  // namespace whorl::kernels::norm
