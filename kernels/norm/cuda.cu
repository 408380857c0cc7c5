#include <whorl/kernels/norm/small_steps.h>
#include <whorl/kernels/norm/channels.cuh>

namespace whorl::kernels::norm {
namespace {

using namespace cuda;

struct PerSet {
  template <class Args>
  static CellLoop loop(const Args& args) {
    return {.shape = args.x.shape, .sets = args.layout.sets};
  }
};

struct MomentsKernel : PerSet {
  using Args = Moments;
  static constexpr int terms = 2;
  static StoreSums store(const Args& args) { return {args.sums, args.x.shape, args.layout.sets}; }

  template <class A>
  using Thread = StatelessThread<MomentsKernel, A>;

  template <class A>
  static __device__ void visit(const Args& args, Index i, Sums<A, terms>& sums) {
    add_powers<A>(sums, A::load(args.x, i));
  }
};

struct ApplyKernel : PerSet {
  using Args = Apply;
  static constexpr int terms = 0;

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index set, Index channel)
        : mean(row_of<A>(args.statistics, set, 0, channel)),
          gain(row_of<A>(args.statistics, set, 1, channel)),
          bias(A::Wide::load(args.bias, channel)) {
      for (int k = 0; k < A::width; ++k) gain[k] *= args.weight.as()[channel + k];
    }

    __device__ void visit(const Args& args, Index /*cell*/, Index i, Sums<A, terms>& /*sums*/) const {
      const auto x = A::load(args.x, i);
      A::store(args.y, i, A::each([&](int k) { return (x[k] - mean[k]) * gain[k] + bias[k]; }));
    }

    A::Values mean, gain, bias;
  };
};

struct GradientMomentsKernel : PerSet {
  using Args = GradientMoments;
  static constexpr int terms = 2;
  static StoreSums store(const Args& args) { return {args.sums, args.x.shape, args.layout.sets, args.statistics}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index set, Index channel) : mean(row_of<A>(args.statistics, set, 0, channel)) {}

    __device__ void visit(const Args& args, Index /*cell*/, Index i, Sums<A, terms>& sums) const {
      add_gradient_terms<A>(sums, A::load(args.dy, i), A::load(args.x, i), mean);
    }

    A::Values mean;
  };
};

struct ApplyBackwardKernel : PerSet {
  using Args = ApplyBackward;
  static constexpr int terms = 0;

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index set, Index channel)
        : factors(args.statistics, args.weight, args.means, set, channel) {}

    __device__ void visit(const Args& args, Index /*cell*/, Index i, Sums<A, terms>& /*sums*/) const {
      A::put(args.dx, i, factors.dx(A::load(args.x, i), A::load(args.dy, i)));
    }

    BackwardFactors<A> factors;
  };
};

template <class Args>
__global__ void small_step_kernel(Args args) {
  for (const Index i : each_index(args.subject().size())) compute(args, i);
}

template <class Args>
constexpr Variant<Args> small_step{
    .name = "scalar", .target = Target::cuda, .run = [](const Args& args, const Context& context) {
      launch_over(args.subject().size(), small_step_kernel<Args>, context.stream, args);
    }};

const ByChannel<MomentsKernel> moments_rows;
const ByChannel<ApplyKernel> apply_rows;
const ByChannel<GradientMomentsKernel> gradient_moments_rows;
const ByChannel<ApplyBackwardKernel> apply_backward_rows;
const Register statistics_row(small_step<Statistics>);
const Register parameter_gradient_row(small_step<ParameterGradient>);
const Register gradient_means_row(small_step<GradientMeans>);

}  // namespace
}  // namespace whorl::kernels::norm
