// y and all three gradients have one form: a matrix of weights between queries and keys, times a matrix of values. A
// block computes each tile of the weights into shared memory, and multiplies it on the spot.
#include <whorl/kernels/attention/op.h>
#include <whorl/kernels/cuda/tile_product.cuh>

namespace whorl::kernels::attention {
namespace {

using namespace cuda;

/// The weights are exp(scale a b' - log_sums). With slopes, they are also multiplied by scale (c d' - dots).
struct Mixture {
  Index samples;
  Index heads;
  float scale;
  bool has_slopes = false;
  bool rows_are_keys = false;
  StridedMatrix a;
  StridedMatrix b;
  StridedMatrix c;
  StridedMatrix d;
  StridedMatrix log_sums;
  StridedMatrix dots;
  StridedMatrix values;
  StridedMatrix result;
};

/// Returns the matrix of the first sample's first head.
StridedMatrix first_head(const View& view, Index heads) {
  return {AnyType(view), volume(view.shape.space()), view.shape.c / heads, view.shape.c};
}

__device__ StridedMatrix head_of(const StridedMatrix& matrix, Index head, Index heads) {
  return matrix.shifted(head / heads * matrix.rows * matrix.row_step + head % heads * matrix.columns);
}

struct SharedTile {
  float at[product_tile][product_tile + 1];

  static constexpr bool has_contiguous_rows() { return true; }
  constexpr float operator()(Index row, Index column) const { return at[row][column]; }
};

/// The first 64 threads each follow one query's maximum and sum through the tiles of its scores.
__global__ void log_sums_kernel(const __grid_constant__ Mixture m) {
  __shared__ ProductStaging staging;
  __shared__ SharedTile scores;
  const Index down = divide_up(m.a.rows, product_tile);
  for (Index task = blockIdx.x; task < m.samples * m.heads * down; task += gridDim.x) {
    const Index head = task / down;
    const Index top = task % down * product_tile;
    float largest = -INFINITY;
    float sum = 0;
    for (Index first = 0; first < m.b.rows; first += product_tile) {
      ProductTile tile;
      tile.add(head_of(m.a, head, m.heads).from_row(top), head_of(m.b, head, m.heads).from_row(first), m.a.columns,
               staging);
      tile.for_each([&](int row, int column, float score) { scores.at[row][column] = m.scale * score; });
      __syncthreads();
      for (int key = 0; threadIdx.x < product_tile && key < product_tile && first + key < m.b.rows; ++key) {
        const float score = scores.at[threadIdx.x][key];
        const float ratio = expf(-fabsf(score - largest));
        sum = score > largest ? sum * ratio + 1 : sum + ratio;
        largest = fmaxf(largest, score);
      }
    }
    if (threadIdx.x < product_tile) head_of(m.log_sums, head, m.heads).put(top + threadIdx.x, 0, largest + logf(sum));
  }
}

__global__ void mixture_kernel(const __grid_constant__ Mixture m) {
  __shared__ ProductStaging staging;
  __shared__ SharedTile weights;
  const Index down = divide_up(m.result.rows, product_tile);
  const Index across = divide_up(m.result.columns, product_tile);
  for (Index task = blockIdx.x; task < m.samples * m.heads * down * across; task += gridDim.x) {
    const Index top = task / across % down * product_tile;
    const Index left = task % across * product_tile;
    const auto own = [&](const StridedMatrix& matrix) { return head_of(matrix, task / (down * across), m.heads); };
    ProductTile result;
    for (Index first = 0; first < m.b.rows; first += product_tile) {
      const auto query_at = [&](int row, int column) { return m.rows_are_keys ? first + column : top + row; };
      ProductTile scores;
      scores.add(own(m.a).from_row(top), own(m.b).from_row(first), m.a.columns, staging);
      scores.for_each([&](int row, int column, float score) {
        weights.at[row][column] =
            first + column < m.b.rows ? expf(m.scale * score - own(m.log_sums)(query_at(row, column), 0)) : 0;
      });
      if (m.has_slopes) {
        ProductTile slopes;
        slopes.add(own(m.c).from_row(top), own(m.d).from_row(first), m.a.columns, staging);
        slopes.for_each([&](int row, int column, float slope) {
          weights.at[row][column] *= m.scale * (slope - own(m.dots)(query_at(row, column), 0));
        });
      }
      __syncthreads();
      result.add(weights, own(m.values).from_row(first).transposed().from_row(left),
                 m.b.rows - first < product_tile ? m.b.rows - first : product_tile, staging);
    }
    result.for_each([&](int row, int column, float sum) { own(m.result).put(top + row, left + column, sum); });
  }
}

Mixture mixture_of(const Problem& problem) {
  return {.samples = problem.q.shape.n,
          .heads = problem.heads,
          .scale = static_cast<float>(problem.scale()),
          .a = first_head(problem.q, problem.heads),
          .b = first_head(problem.k, problem.heads),
          .log_sums = first_head(problem.log_sums, problem.heads)};
}

LaunchShape blocks_for(const Mixture& m, Index across, const Stream& stream) {
  return {grid_size(m.samples * m.heads * divide_up(m.a.rows, product_tile) * across, stream.device())};
}

void mix(Mixture m, const View& values, const View& result, const Stream& stream) {
  m.values = first_head(values, m.heads);
  m.result = first_head(result, m.heads);
  launch(mixture_kernel, blocks_for(m, divide_up(m.result.columns, product_tile), stream), stream, m);
}

void attend(const Forward& args, const Context& context) {
  const Mixture m = mixture_of(args.problem);
  launch(log_sums_kernel, blocks_for(m, 1, context.stream), context.stream, m);
  mix(m, args.problem.v, args.y, context.stream);
}

void attend_backward(const Backward& args, const Context& context) {
  Mixture m = mixture_of(args.problem);
  m.has_slopes = true;
  m.c = first_head(args.dy, m.heads);
  m.d = first_head(args.problem.v, m.heads);
  m.dots = first_head(args.dots, m.heads);
  mix(m, args.problem.k, args.dq, context.stream);
  m.rows_are_keys = true;
  std::swap(m.a, m.b);
  std::swap(m.c, m.d);
  mix(m, args.problem.q, args.dk, context.stream);
  m.has_slopes = false;
  mix(m, args.dy, args.dv, context.stream);
}

const Register<Forward> tiled_forward_row({.name = "tiled", .target = Target::cuda, .run = attend});
const Register<Backward> tiled_backward_row({.name = "tiled", .target = Target::cuda, .run = attend_backward});

}  // namespace
}  // namespace whorl::kernels::attention
