// For what cuBLAS is not asked to do: stacks of matrices, and bfloat16.
#include <whorl/kernels/matmul/op.h>
#include <whorl/kernels/cuda/tile_product.cuh>

namespace whorl::kernels::matmul {
namespace {

using namespace cuda;

/// `b` is given transposed.
__global__ void tiled_product_kernel(StridedMatrix a, Index a_stride, StridedMatrix b, StridedMatrix c, Index batches) {
  __shared__ ProductStaging staging;
  const Index down = divide_up(c.rows, product_tile);
  const Index across = divide_up(c.columns, product_tile);
  for (Index task = blockIdx.x; task < batches * down * across; task += gridDim.x) {
    const Index batch = task / (down * across);
    const Index top = task / across % down * product_tile;
    const Index left = task % across * product_tile;
    ProductTile tile;
    tile.add(a.shifted(batch * a_stride).from_row(top), b.shifted(batch * b.rows * b.columns).from_row(left), a.columns,
             staging);
    const StridedMatrix result = c.shifted(batch * c.rows * c.columns);
    tile.for_each([&](int row, int column, float sum) { result.put(top + row, left + column, sum); });
  }
}

void tiled_product(const Product& args, const Context& context) {
  const auto matrix = [](const AnyType& values, Index rows, Index columns, bool transpose) {
    return transpose ? StridedMatrix{values, columns, rows, rows}.transposed()
                     : StridedMatrix{values, rows, columns, columns};
  };
  const Index tiles = args.batches * divide_up(args.rows(), product_tile) * divide_up(args.columns(), product_tile);
  launch(tiled_product_kernel, {grid_size(tiles, context.stream.device())}, context.stream,
         matrix(AnyType(args.a), args.rows(), args.depth(), args.transpose_a), args.a_stride(),
         matrix(AnyType(args.b), args.columns(), args.depth(), !args.transpose_b),
         matrix(AnyType(args.c), args.rows(), args.columns(), false), args.batches);
}

const Register<Product> tiled_row({.name = "tiled", .target = Target::cuda, .run = tiled_product});

}  // namespace
}  // namespace whorl::kernels::matmul
