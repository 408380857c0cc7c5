// A group of neighbouring lanes takes each row: a whole warp for a long row, and fewer for a short one.
#include <whorl/kernels/rows/op.h>
#include <whorl/kernels/cuda/any_type.cuh>
#include <whorl/kernels/cuda/launch.cuh>

namespace whorl::kernels::rows {
namespace {

using namespace cuda;

/// One lane's view of a row. A lane past the last row has no values, but takes part in its warp's shuffles.
struct RowLanes {
  __device__ RowLanes(Index thread, const Shape& shape, int width)
      : first(thread / width * shape.c + thread % width),
        end(thread / width < shape.cells() ? (thread / width + 1) * shape.c : 0),
        width(width) {}

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    for (Index i = first; i < end; i += width) visit(i);
  }

  template <class Term, class Combine>
  __device__ float reduce(float result, const Term& term, const Combine& combine) const {
    for_each([&](Index i) { result = combine(result, term(i)); });
    for (int reach = width / 2; reach > 0; reach /= 2) result = combine(result, __shfl_xor_sync(~0U, result, reach));
    return result;
  }

  template <class Term>
  __device__ float sum(const Term& term) const {
    return reduce(0, term, [](float a, float b) { return a + b; });
  }

  Index first;
  Index end;
  int width;
};

struct RowMoments {
  __device__ RowMoments(const RowLanes& row, const AnyType& x, float share, float epsilon)
      : mean(share * row.sum([&](Index i) { return x[i]; })),
        gain(1 / sqrtf(share * row.sum([&](Index i) { return (x[i] - mean) * (x[i] - mean); }) + epsilon)) {}

  float mean;
  float gain;
};

__global__ void rows_forward_kernel(const __grid_constant__ Forward args, AnyType x, AnyType y, int width) {
  for (const Index thread : each_index(round_up(args.x.shape.cells() * width, warp_size))) {
    const RowLanes row(thread, args.x.shape, width);
    if (args.kind == Kind::softmax) {
      const float largest =
          row.reduce(-INFINITY, [&](Index i) { return x[i]; }, [](float a, float b) { return fmaxf(a, b); });
      const float sum = row.sum([&](Index i) { return expf(x[i] - largest); });
      row.for_each([&](Index i) { y.put(i, expf(x[i] - largest) / sum); });
    } else {
      const RowMoments moments(row, x, 1 / static_cast<float>(args.x.shape.c), args.epsilon);
      row.for_each([&](Index i) { y.put(i, (x[i] - moments.mean) * moments.gain); });
    }
  }
}

__global__ void rows_backward_kernel(const __grid_constant__ Backward args, AnyType saved, AnyType dy, AnyType dx,
                                     int width) {
  for (const Index thread : each_index(round_up(args.dy.shape.cells() * width, warp_size))) {
    const RowLanes row(thread, args.dy.shape, width);
    if (args.kind == Kind::softmax) {
      const float along_y = row.sum([&](Index i) { return dy[i] * saved[i]; });
      row.for_each([&](Index i) { dx.put(i, saved[i] * (dy[i] - along_y)); });
    } else {
      const float share = 1 / static_cast<float>(args.dy.shape.c);
      const RowMoments moments(row, saved, share, args.epsilon);
      const auto y = [&](Index i) { return (saved[i] - moments.mean) * moments.gain; };
      const float mean = share * row.sum([&](Index i) { return dy[i]; });
      const float along_y = share * row.sum([&](Index i) { return dy[i] * y(i); });
      row.for_each([&](Index i) { dx.put(i, (dy[i] - mean - y(i) * along_y) * moments.gain); });
    }
  }
}

int lanes_for(const Shape& shape) {
  return static_cast<int>(std::clamp<std::size_t>(std::bit_floor<std::size_t>(shape.c / 4), 1, warp_size));
}

void rows_forward_on_gpu(const Forward& args, const Context& context) {
  const int width = lanes_for(args.x.shape);
  launch_over(args.x.shape.cells() * width, rows_forward_kernel, context.stream, args, AnyType(args.x), AnyType(args.y),
              width);
}

void rows_backward_on_gpu(const Backward& args, const Context& context) {
  const int width = lanes_for(args.dy.shape);
  launch_over(args.dy.shape.cells() * width, rows_backward_kernel, context.stream, args, AnyType(args.saved),
              AnyType(args.dy), AnyType(args.dx), width);
}

const Register<Forward> lanes_forward_row({.name = "lanes", .target = Target::cuda, .run = rows_forward_on_gpu});
const Register<Backward> lanes_backward_row({.name = "lanes", .target = Target::cuda, .run = rows_backward_on_gpu});

}  // namespace
}  // namespace whorl::kernels::rows
