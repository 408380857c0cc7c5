// The CUDA kernels for a stage that keeps the size or pools: one pass forward, and two backward. Pooling is a separate
// instantiation, so that the simpler kernel uses few registers and keeps many loads in flight.
#include <whorl/kernels/fused/stage.cuh>

namespace whorl::kernels::fused {
namespace {

using namespace cuda;

template <class Args>
struct StageParams : Args {
  explicit StageParams(const Args& args) : Args(args), grid(args.stage.shape().space()), window(args.stage.factor) {}

  /// Calls `visit(tap, offset in x)` for the window of a pooled cell, in stored order.
  template <class Visit>
  __device__ void for_each_tap(Index cell, Index channel, const Visit& visit) const {
    const Shape& shape = this->stage.x.shape;
    Cell corner = grid.cell(static_cast<int>(cell));
    for (int axis = 0; axis < 3; ++axis) corner.at[axis] *= window.sizes[axis].value();
    const Index first = offset_of(corner, shape) + channel;
#pragma unroll 4
    for (int tap = 0; tap < window.cells(); ++tap) visit(tap, first + offset_of({0, window.cell(tap).at}, shape));
  }

  Grid grid;
  Grid window;
};

/// For each channel, the first tap with the largest z, and its x. A NaN wins.
template <class A>
struct Argmax {
  template <class Args>
  __device__ Argmax(const StageParams<Args>& args, const Affine<A>& affine, Index cell, Index channel) {
    args.for_each_tap(cell, channel, [&](int tap, Index offset) {
      const auto candidates = A::load(args.stage.x, offset);
      for (int k = 0; k < A::width; ++k) {
        const float candidate = affine.z(candidates, k);
        const bool is_nan = std::isnan(candidate);
        const bool is_larger = candidate > z[k];
        const bool wins = tap == 0 || is_larger || is_nan;  // both tests are computed first, to avoid branches
        z[k] = wins ? candidate : z[k];
        x[k] = wins ? candidates[k] : x[k];
        taps[k] = wins ? tap : taps[k];
      }
    });
  }

  A::Values x{};
  A::Values z{};
  std::array<int, A::width> taps{};
};

/// If `visits` is set, calls `visit(offset, x, dz)` for each cell of x in the window of a result cell. Returns the x
/// and dz at the argmax, or at the cell itself without pooling.
template <class A, Resize How, class Args, class Visit>
__device__ auto for_each_dz(const StageParams<Args>& args, const Affine<A>& affine, Index cell, Index i, Index channel,
                            bool visits, const Visit& visit) {
  const auto dy = A::load(args.dy, i);
  if constexpr (How == Resize::none) {
    const auto x = A::load(args.stage.x, i);
    const auto dz = affine.backprop(x, dy, args.stage.slope);
    if (visits) visit(i, x, dz);
    return std::pair{x, dz};
  } else {
    const Argmax<A> argmax(args, affine, cell, channel);
    const auto dz = affine.backprop(argmax.x, dy, args.stage.slope);
    if (visits) {
      args.for_each_tap(cell, channel, [&](int tap, Index offset) {
        visit(offset, A::load(args.stage.x, offset), A::each([&](int k) { return tap == argmax.taps[k] ? dz[k] : 0; }));
      });
    }
    return std::pair{argmax.x, dz};
  }
}

template <Resize How>
struct ForResize {
  template <class Args>
  static bool supports(const Args& args) {
    return args.stage.resize == How;
  }
};

template <Resize How>
struct PrepareKernel : ForResize<How> {
  using Args = Prepare;
  static constexpr int terms = 0;
  static CellLoop loop(const Args& args) { return {args.stage.shape()}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel) : affine(args.stage, channel), channel(channel) {}

    __device__ void visit(const StageParams<Args>& args, Index cell, Index i, Sums<A, terms>& /*sums*/) const {
      const auto x = How == Resize::none ? A::load(args.stage.x, i) : Argmax<A>(args, affine, cell, channel).x;
      A::store(args.y, i, affine.activate(x, args.stage.slope));
    }

    Affine<A> affine;
    Index channel;
  };
};

template <Resize How>
struct PrepareGradientKernel : ForResize<How> {
  using Args = PrepareGradient;
  static constexpr int terms = 2;
  static CellLoop loop(const Args& args) { return {.shape = args.stage.shape(), .wants_sums = args.sums.present()}; }
  static norm::StoreSums store(const Args& args) { return {args.sums, args.stage.x.shape, 1, args.stage.statistics}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel)
        : affine(args.stage, channel), mean(means_of<A>(args.stage, channel)), channel(channel) {}

    __device__ void visit(const StageParams<Args>& args, Index cell, Index i, Sums<A, terms>& sums) const {
      const auto write = [&](Index offset, const auto& /*x*/, const auto& dz) { A::put(args.dz, offset, dz); };
      const auto [x, dz] = for_each_dz<A, How>(args, affine, cell, i, channel, args.dz.present(), write);
      norm::add_gradient_terms<A>(sums, dz, x, mean);
    }

    Affine<A> affine;
    A::Values mean;
    Index channel;
  };
};

template <Resize How>
struct PrepareBackwardKernel : ForResize<How> {
  using Args = PrepareBackward;
  static constexpr int terms = 0;
  static CellLoop loop(const Args& args) { return {args.stage.shape()}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel)
        : affine(args.stage, channel),
          factors(args.stage.statistics, args.stage.weight, args.means, 0, channel),
          channel(channel) {}

    __device__ void visit(const StageParams<Args>& args, Index cell, Index i, Sums<A, terms>& /*sums*/) const {
      for_each_dz<A, How>(
          args, affine, cell, i, channel, /*visits=*/true,
          [&](Index offset, const auto& x, const auto& dz) { A::put(args.dx, offset, factors.dx(x, dz)); });
    }

    Affine<A> affine;
    norm::BackwardFactors<A> factors;
    Index channel;
  };
};

template <template <Resize> class Kernel, Resize... How>
using Rows = std::tuple<ByChannel<Kernel<How>, StageParams<typename Kernel<How>::Args>>...>;

const Rows<PrepareKernel, Resize::none, Resize::max_pool> prepare_rows;
const Rows<PrepareGradientKernel, Resize::none, Resize::max_pool> gradient_rows;
const Rows<PrepareBackwardKernel, Resize::none, Resize::max_pool> backward_rows;

}  // namespace
}  // namespace whorl::kernels::fused
