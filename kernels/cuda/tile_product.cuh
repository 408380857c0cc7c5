// A block's 64 x 64 tile of a matrix product, staged through shared memory. Each of the 256 threads sums 4 x 4 values
// in float32, without tensor cores.
#pragma once

#include <whorl/kernels/cuda/any_type.cuh>
#include <whorl/kernels/cuda/launch.cuh>

namespace whorl::kernels::cuda {

constexpr int product_tile = 64;

/// A matrix in global memory, which reads as 0 beyond its edges.
struct StridedMatrix {
  AnyType values;
  Index rows;
  Index columns;
  Index row_step;
  Index column_step = 1;
  Index first = 0;

  constexpr StridedMatrix transposed() const { return {values, columns, rows, column_step, row_step, first}; }
  constexpr StridedMatrix shifted(Index offset) const {
    return {values, rows, columns, row_step, column_step, first + offset};
  }
  constexpr StridedMatrix from_row(Index row) const {
    return {values, rows - row, columns, row_step, column_step, first + row * row_step};
  }

  constexpr bool has_contiguous_rows() const { return column_step == 1; }
  __device__ float operator()(Index row, Index column) const {
    return row < rows && column < columns ? values[first + row * row_step + column * column_step] : 0;
  }
  __device__ void put(Index row, Index column, float value) const {
    if (row < rows && column < columns) values.put(first + row * row_step + column * column_step, value);
  }
};

/// The shared memory for 16 columns of both operands. The padding keeps a transposing store off a single bank.
struct ProductStaging {
  static constexpr int depth = 16;
  float a[depth][product_tile + 1];
  float b[depth][product_tile + 1];
};

class ProductTile {
 public:
  /// Adds a times the transpose of b, for the first 64 rows of each. All threads of the block must call this.
  template <class A, class B>
  __device__ void add(const A& a, const B& b, Index depth, ProductStaging& staging) {
    for (Index first = 0; first < depth; first += ProductStaging::depth) {
      stage(a, first, staging.a);
      stage(b, first, staging.b);
      __syncthreads();
      for (int k = 0; k < ProductStaging::depth && first + k < depth; ++k)
        for_each([&](int row, int column, float& sum) { sum += staging.a[k][row] * staging.b[k][column]; });
      __syncthreads();
    }
  }

  /// Calls `visit(row, column, sum)` for this thread's values.
  template <class Visit>
  __device__ void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 16; ++i)
      visit(static_cast<int>(threadIdx.x / 16) + i / 4 * 16, static_cast<int>(threadIdx.x % 16) + i % 4 * 16, sums_[i]);
  }

 private:
  /// Neighbouring threads read neighbouring values.
  template <class Matrix>
  static __device__ void stage(const Matrix& matrix, Index first, float (*to)[product_tile + 1]) {
    for (int i = static_cast<int>(threadIdx.x); i < ProductStaging::depth * product_tile; i += block_size) {
      const int row = matrix.has_contiguous_rows() ? i / ProductStaging::depth : i % product_tile;
      const int k = matrix.has_contiguous_rows() ? i % ProductStaging::depth : i / product_tile;
      to[k][row] = matrix(row, first + k);
    }
  }

  float sums_[16] = {};
};

}  // namespace whorl::kernels::cuda
