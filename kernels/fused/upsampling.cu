// The CUDA kernels for a stage that up-samples. A thread *marches* through a few layers of the outermost axis, as in
// 2.5D stencil blocking, so that each layer's interpolated value is reused from registers. The backward pass is a
// gather too, and needs no atomics. The interpolation weights add up to 1, so the norm can be applied last.
#include <whorl/kernels/fused/axis_map.cuh>
#include <whorl/kernels/fused/stage.cuh>

namespace whorl::kernels::fused {
namespace {

using namespace cuda;

constexpr int layers_per_march = 12;

/// Reshapes a 2D field so that its y axis becomes the axis of the march.
constexpr Shape layered(const Shape& shape, bool is_plane) {
  return is_plane ? shape.with_space({shape.h, 1, shape.w}) : shape;
}

bool is_plane(const Stage& stage) { return stage.x.shape.d == 1 && stage.shape().d == 1; }

/// Returns a shape with one cell for each march. Forward marches cover the result, and backward marches cover x.
template <class Args>
Shape marches(const Args& args) {
  Shape shape = layered(std::is_same_v<Args, Prepare> ? args.stage.shape() : args.stage.x.shape, is_plane(args.stage));
  shape.d = divide_up(shape.d, layers_per_march);
  return shape;
}

template <class Args>
struct MarchParams : Args {
  explicit MarchParams(const Args& args)
      : Args(args),
        coarse(layered(args.stage.x.shape, is_plane(args.stage))),
        fine(layered(args.stage.shape(), is_plane(args.stage))),
        grid(marches(args).space()) {
    const Stage& stage = args.stage;
    const auto axes = stage.upsampling();
    axis_maps = each_axis([&](int axis) { return AxisMap(axes[axis]); });
    if (is_plane(stage)) std::swap(axis_maps[0], axis_maps[1]);
  }

  /// The cell at which a march starts.
  __device__ Cell start(Index march) const {
    Cell cell = grid.cell(static_cast<int>(march));
    cell.at[0] *= layers_per_march;
    return cell;
  }

  template <class A>
  __device__ A::Values x_at(const Cell& cell, int channel) const {
    return A::load(this->stage.x, offset_of(cell, coarse) + channel);
  }

  Shape coarse;
  Shape fine;
  Grid grid;
  std::array<AxisMap, 3> axis_maps;
};

template <class A>
__device__ A::Values interpolate(const typename A::Values& a, const typename A::Values& b, float fraction) {
  return A::each([&](int k) { return a[k] + fraction * (b[k] - a[k]); });
}

/// Returns the upper input of an interpolation, or the lower input if the upper has no weight.
__device__ int above(AxisMap::Place place) { return place.fraction > 0 ? place.below + 1 : place.below; }

struct UpsampleKernel {
  using Args = Prepare;
  static constexpr int terms = 0;
  static bool supports(const Args& args) { return args.stage.resize == Resize::upsample; }
  static CellLoop loop(const Args& args) { return {.shape = marches(args), .cells_per_thread = 1}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel)
        : affine(args.stage, channel), channel(static_cast<int>(channel)) {}

    __device__ void visit(const MarchParams<Args>& args, Index march, Index /*i*/, Sums<A, terms>& /*sums*/) const {
      Cell cell = args.start(march);
      const AxisMap::Place y = args.axis_maps[1].place(cell.at[1]);
      const AxisMap::Place x = args.axis_maps[2].place(cell.at[2]);
      const auto layer = [&](int z) {
        const auto line = [&](int at) {
          return interpolate<A>(args.x_at<A>({cell.n, {z, at, x.below}}, channel),
                                args.x_at<A>({cell.n, {z, at, above(x)}}, channel), x.fraction);
        };
        return args.coarse.h == 1 ? line(0) : interpolate<A>(line(y.below), line(above(y)), y.fraction);
      };

      const int end = std::min(cell.at[0] + layers_per_march, static_cast<int>(args.fine.d));
      int held = args.axis_maps[0].place(cell.at[0]).below;
      auto lower = layer(held);
      auto upper = layer(args.axis_maps[0].clamp(held + 1));
      for (; cell.at[0] < end; ++cell.at[0]) {
        const auto [below, fraction] = args.axis_maps[0].place(cell.at[0]);
        if (held < below) lower = std::exchange(upper, layer(args.axis_maps[0].clamp(++held + 1)));
        A::store(args.y, offset_of(cell, args.fine) + channel,
                 affine.activate(fraction > 0 ? interpolate<A>(lower, upper, fraction) : lower, args.stage.slope));
      }
    }

    Affine<A> affine;
    int channel;
  };
};

/// The outputs along one axis that read an input.
struct Readers {
  __device__ Readers(const AxisMap& axis_map, int first_input, int last_input)
      : first(axis_map.first_reader(first_input)), end(axis_map.end_of_readers(last_input, first)) {}

  int first;
  int end;
};

/// Consecutive outputs along x that read an input, whose loads are issued together. Outputs from `end` on get the
/// weight zero.
template <int Count>
struct Neighbours {
  __device__ Neighbours(const AxisMap& axis_map, int input, int first, int end) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      outputs[i] = std::max(0, std::min(first + i, end - 1));
      distances[i] = first + i < end ? axis_map.distance(input, first + i) : 1;
    }
  }

  std::array<int, Count> outputs;
  std::array<float, Count> distances;
};

/// With `HasActivation`, the activation's input is interpolated again, for its sign.
template <bool HasActivation>
struct UpsampleGradientKernel {
  using Args = PrepareGradient;
  static constexpr int terms = 2;
  static bool supports(const Args& args) {
    return args.stage.resize == Resize::upsample && HasActivation == (args.stage.slope != 1);
  }
  static CellLoop loop(const Args& args) {
    return {.shape = marches(args), .wants_sums = args.sums.present(), .cells_per_thread = 1};
  }
  static norm::StoreSums store(const Args& args) { return {args.sums, args.stage.x.shape, 1, args.stage.statistics}; }

  template <class A>
  struct Thread {
    using Values = A::Values;
    /// The activation's inputs on one line of the result, at an input's x and its two neighbours'.
    using Columns = std::array<Values, 3>;

    __device__ Thread(const Args& args, Index /*set*/, Index channel)
        : affine(args.stage, channel), channel(static_cast<int>(channel)) {}

    __device__ void visit(const MarchParams<Args>& args, Index march, Index /*i*/, Sums<A, terms>& sums) const {
      Cell cell = args.start(march);
      const int end = std::min(cell.at[0] + layers_per_march, static_cast<int>(args.coarse.d));
      const Readers layers(args.axis_maps[0], cell.at[0], end - 1);
      const Readers lines(args.axis_maps[1], cell.at[1], cell.at[1]);
      const Readers along(args.axis_maps[2], cell.at[2], cell.at[2]);
      // an input has at most four readers at a factor of 2
      const Neighbours<4> first_four(args.axis_maps[2], cell.at[2], along.first, along.end);

      Values dz{};
      Values next_dz{};
      for (int z = layers.first; cell.at[0] < end; ++cell.at[0]) {
        for (; z < layers.end && args.axis_maps[0].place(z).below <= cell.at[0]; ++z) {
          Values layer{};
#pragma unroll 1
          for (int y = lines.first; y < lines.end; ++y) {
            const Cell line{cell.n, {z, y, cell.at[2]}};
            const float weight = 1 - std::abs(args.axis_maps[1].distance(cell.at[1], y));
            const Columns columns = HasActivation ? activations_around(args, line) : Columns{};
            gather(args, line, weight, first_four, columns, layer);
#pragma unroll 1
            for (int x = along.first + 4; x < along.end; ++x)
              gather(args, line, weight, Neighbours<1>(args.axis_maps[2], cell.at[2], x, x + 1), columns, layer);
          }
          const float distance = args.axis_maps[0].distance(cell.at[0], z);
          for (int k = 0; k < A::width; ++k) {
            dz[k] += (1 - std::abs(distance)) * layer[k];
            if (distance > 0) next_dz[k] += distance * layer[k];
          }
        }
        const Index offset = offset_of(cell, args.coarse) + channel;
        if (args.dz.present()) A::put(args.dz, offset, dz);
        norm::add_gradient_terms<A>(sums, dz, A::load(args.stage.x, offset), means_of<A>(args.stage, channel));
        dz = std::exchange(next_dz, {});
      }
    }

    /// Adds the gradient from some outputs on one line to `sum`. `at` has the outputs' z and y, and the input's x.
    template <int Count>
    __device__ void gather(const MarchParams<Args>& args, const Cell& at, float of_line,
                           const Neighbours<Count>& readers, const Columns& z, Values& sum) const {
      const int line = number_of({at.n, {at.at[0], at.at[1], 0}}, args.fine);
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        const auto dy = A::load(args.dy, first_value_of(line + readers.outputs[i], args.fine) + channel);
        const float distance = readers.distances[i];
        const float weight = 1 - std::abs(distance);
        for (int k = 0; k < A::width; ++k) {
          const float there = weight * z[1][k] + std::abs(distance) * (distance < 0 ? z[0][k] : z[2][k]);
          sum[k] += dy[k] * (!HasActivation || there > 0 ? of_line * weight : of_line * weight * args.stage.slope);
        }
      }
    }

    __device__ Columns activations_around(const MarchParams<Args>& args, const Cell& at) const {
      const AxisMap::Place z = args.axis_maps[0].place(at.at[0]);
      const AxisMap::Place y = args.axis_maps[1].place(at.at[1]);
      Columns columns{};
#pragma unroll 1
      for (int line = y.below; line <= above(y); ++line) {
        const float weight = line == y.below ? 1 - y.fraction : y.fraction;
#pragma unroll
        for (int i = 0; i < 3; ++i) {
          const int x = args.axis_maps[2].clamp(at.at[2] + i - 1);
          const Values lower = args.x_at<A>({at.n, {z.below, line, x}}, channel);
          const Values upper = args.x_at<A>({at.n, {above(z), line, x}}, channel);
          for (int k = 0; k < A::width; ++k)
            columns[i][k] =
                fmaf(weight * z.fraction, upper[k], fmaf(weight * (1 - z.fraction), lower[k], columns[i][k]));
        }
      }
      for (Values& column : columns) column = affine.activate(column, 1);
      return columns;
    }

    Affine<A> affine;
    int channel;
  };
};

template <class Kernel, int MaxWidth = 8>
using Rows = ByChannel<Kernel, MarchParams<typename Kernel::Args>, MaxWidth>;

const Rows<UpsampleKernel> prepare_rows;
const Rows<UpsampleGradientKernel<false>> gradient_rows;
const Rows<UpsampleGradientKernel<true>, 4> activation_gradient_rows;  // eight channels would not fit the registers

}  // namespace
}  // namespace whorl::kernels::fused
