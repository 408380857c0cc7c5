// Computes a Product on AVX-512 BF16. The `Vectors` parameter supplies the instructions, so that tests can substitute a
// software model.
#pragma once

#include <whorl/kernels/cpu/bf16/unit.h>

namespace whorl::kernels::bf16::avx512 {

/// A register block of 8 rows by 2 vectors has 16 accumulators, which hide the instruction's latency.
constexpr int block_rows = fragment_size / 2;

template <class Vectors, int Columns>
void multiply_block(const Product& product, const Index* columns, const Bfloat16* a, const Pair* b, float* c) {
  const Index a_step = product.a_step;
  // NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector type's attributes
  typename Vectors::Vector sums[block_rows][Columns];
#pragma GCC unroll 16
  for (int i = 0; i < block_rows * Columns; ++i) {
    const float* const earlier = c + i / Columns * product.c_step + i % Columns * fragment_size;
    sums[i / Columns][i % Columns] = product.accumulate ? Vectors::load(earlier) : Vectors::zero();
  }
  for (const cpu::Segment segment : product.segments) {
    for (Index k = 0; k < product.depth; ++k) {
      typename Vectors::Vector pairs[Columns];
      for (int j = 0; j < Columns; ++j) pairs[j] = Vectors::load(b + columns[j] + segment.b + k * product.b_step);
#pragma GCC unroll 8
      for (int m = 0; m < block_rows; ++m) {
        const auto values = Vectors::broadcast_pair(a + segment.a + 2 * k + m * a_step);
        for (int j = 0; j < Columns; ++j) sums[m][j] = Vectors::dot(sums[m][j], values, pairs[j]);
      }
    }
  }
  // NOLINTEND(modernize-avoid-c-arrays)
#pragma GCC unroll 16
  for (int i = 0; i < block_rows * Columns; ++i)
    Vectors::store(c + i / Columns * product.c_step + i % Columns * fragment_size, sums[i / Columns][i % Columns]);
}

template <class Vectors>
void multiply(const Product& product, const Bfloat16* a, const Pair* b, float* c) {
  const Index columns = std::ssize(product.column_fragments);
  for (const Index row_fragment : product.row_fragments) {
    for (Index m = 0; m < fragment_size; m += block_rows, c += block_rows * product.c_step) {
      for (Index j = 0; j < columns; j += 2) {
        const auto block = j + 1 < columns ? multiply_block<Vectors, 2> : multiply_block<Vectors, 1>;
        block(product, &product.column_fragments[j], a + row_fragment + m * product.a_step, b, c + fragment_size * j);
      }
    }
  }
}

}  // namespace whorl::kernels::bf16::avx512
