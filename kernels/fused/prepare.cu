// A stage on its own, in one pass forward and two backward. Each way of resizing is compiled apart, so that the
// simple ones keep few registers and many loads in flight.
#include <whorl/kernels/fused/stage.cuh>

namespace whorl::kernels::fused {
namespace {

using namespace cuda;

/// Forward walks over the result. Backward walks over the smaller of x and the result.
Shape walked(const Prepare& args) { return args.y.shape; }

template <class Args>
Shape walked(const Args& args) {
  return args.stage.resize == Resize::max_pool ? args.dy.shape : args.stage.x.shape;
}

template <class Args>
struct Staged : Args {
  explicit Staged(const Args& args) : Args(args), device_stage(args.stage), grid(walked(args).space()) {}

  DeviceStage device_stage;
  Grid grid;
};

/// Calls `visit(tap, offset in x)` for the window of a pooled cell, in stored order.
template <class Visit>
__device__ void for_each_tap(const Stage& stage, const Cell& pooled, Index channel, const Visit& visit) {
  const Ints window{static_cast<int>(stage.factor[0]), static_cast<int>(stage.factor[1]),
                    static_cast<int>(stage.factor[2])};
  int tap = 0;
  for (int z = 0; z < window[0]; ++z) {
    for (int y = 0; y < window[1]; ++y) {
      const Ints start{pooled.at[0] * window[0] + z, pooled.at[1] * window[1] + y, pooled.at[2] * window[2]};
      const Index row = offset_of({pooled.n, start}, stage.x.shape) + channel;
#pragma unroll 2
      for (int x = 0; x < window[2]; ++x) visit(tap++, row + x * stage.x.shape.c);
    }
  }
}

/// For each channel, the first tap with the largest z, and its x. A NaN wins.
template <class A>
struct Winners {
  __device__ Winners(const Stage& stage, const Affine<A>& affine, const Cell& pooled, Index channel) {
    for_each_tap(stage, pooled, channel, [&](int tap, Index offset) {
      const auto candidates = A::load(stage.x, offset);
      for (int k = 0; k < A::width; ++k) {
        const bool wins = tap == 0 || affine.z(candidates, k) > affine.z(x, k) || std::isnan(candidates[k]);
        x[k] = wins ? candidates[k] : x[k];
        taps[k] = wins ? tap : taps[k];
      }
    });
  }

  A::Values x{};
  std::array<int, A::width> taps{};
};

/// Calls `visit(offset, x, dz)` for the cells of x that a walked cell stands for. Up-sampling is a gather.
template <class A, Resize How, class Args, class Visit>
__device__ void for_each_dz(const Staged<Args>& args, const Affine<A>& affine, Index cell, Index i, Index channel,
                            const Visit& visit) {
  const DeviceStage& stage = args.device_stage;
  if constexpr (How == Resize::none) {
    const auto x = A::load(stage.x, i);
    visit(i, x, affine.pass_back(x, A::load(args.dy, i), stage.slope));
  } else if constexpr (How == Resize::max_pool) {
    const Cell at = args.grid.cell(static_cast<int>(cell));
    const Winners<A> winners(stage, affine, at, channel);
    const auto dz = affine.pass_back(winners.x, A::load(args.dy, i), stage.slope);
    for_each_tap(stage, at, channel, [&](int tap, Index offset) {
      visit(offset, A::load(stage.x, offset), A::each([&](int k) { return tap == winners.taps[k] ? dz[k] : 0; }));
    });
  } else {
    const Cell at = args.grid.cell(static_cast<int>(cell));
    typename A::Values dz{};
    stage.rulers[0].for_each_target(at.at[0], [&](int z, float weight_z) {
      stage.rulers[1].for_each_target(at.at[1], [&](int y, float weight_y) {
        stage.rulers[2].for_each_target(at.at[2], [&](int x, float weight_x) {
          const Cell target{at.n, {z, y, x}};
          auto dy = A::load(args.dy, offset_of(target, stage.result) + channel);
          if (stage.slope != 1) dy = affine.pass_back(stage.interpolate<A>(target, channel), dy, stage.slope);
          for (int k = 0; k < A::width; ++k) dz[k] += weight_z * weight_y * weight_x * dy[k];
        });
      });
    });
    visit(i, A::load(stage.x, i), dz);
  }
}

template <Resize How>
struct Resizing {
  template <class Args>
  static bool supports(const Args& args) {
    return args.stage.resize == How;
  }
};

template <Resize How>
struct Preparing : Resizing<How> {
  using Args = Prepare;
  static constexpr int terms = 0;
  static Walk walk(const Args& args) { return {walked(args)}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel) : affine(args.stage, channel), channel(channel) {}

    __device__ void visit(const Staged<Args>& args, Index cell, Index i, Sums<A, terms>& /*sums*/) const {
      A::store(args.y, i, affine.activate(source(args, static_cast<int>(cell), i), args.stage.slope));
    }

    __device__ A::Values source(const Staged<Args>& args, int cell, Index i) const {
      if constexpr (How == Resize::none) return A::load(args.stage.x, i);
      if constexpr (How == Resize::upsample) return args.device_stage.interpolate<A>(args.grid.cell(cell), channel);
      return Winners<A>(args.stage, affine, args.grid.cell(cell), channel).x;
    }

    Affine<A> affine;
    Index channel;
  };
};

template <Resize How>
struct MeasuringGradient : Resizing<How> {
  using Args = PrepareGradient;
  static constexpr int terms = 2;
  static Walk walk(const Args& args) { return {.shape = walked(args), .wants_sums = args.sums.present()}; }
  static norm::StoreSums store(const Args& args) { return {args.sums, args.stage.x.shape, 1, args.stage.statistics}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel)
        : affine(args.stage, channel), mean(means_of<A>(args.stage, channel)), channel(channel) {}

    __device__ void visit(const Staged<Args>& args, Index cell, Index i, Sums<A, terms>& sums) const {
      for_each_dz<A, How>(args, affine, cell, i, channel, [&](Index offset, const auto& x, const auto& dz) {
        if (args.dz.present()) A::put(args.dz, offset, dz);
        norm::add_gradient_terms<A>(sums, dz, x, mean);
      });
    }

    Affine<A> affine;
    A::Values mean;
    Index channel;
  };
};

template <Resize How>
struct PassingBack : Resizing<How> {
  using Args = PrepareBackward;
  static constexpr int terms = 0;
  static Walk walk(const Args& args) { return {walked(args)}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel)
        : affine(args.stage, channel),
          factors(args.stage.statistics, args.stage.weight, args.means, 0, channel),
          channel(channel) {}

    __device__ void visit(const Staged<Args>& args, Index cell, Index i, Sums<A, terms>& /*sums*/) const {
      for_each_dz<A, How>(args, affine, cell, i, channel, [&](Index offset, const auto& x, const auto& dz) {
        A::put(args.dx, offset, factors.dx(x, dz));
      });
    }

    Affine<A> affine;
    norm::BackwardFactors<A> factors;
    Index channel;
  };
};

template <template <Resize> class Kernel, Resize... How>
using Rows = std::tuple<ByChannel<Kernel<How>, Staged<typename Kernel<How>::Args>>...>;

const Rows<Preparing, Resize::none, Resize::upsample, Resize::max_pool> prepare_rows;
const Rows<MeasuringGradient, Resize::none, Resize::upsample, Resize::max_pool> gradient_rows;
const Rows<PassingBack, Resize::none, Resize::max_pool> backward_rows;

}  // namespace
}  // namespace whorl::kernels::fused
