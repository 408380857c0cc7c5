// A matrix product on one thread, for operands with any strides.
#pragma once

#include <whorl/core/shape.h>

namespace whorl::kernels::cpu {

struct Matrix {
  const float* values;
  Index row_step;
  Index column_step = 1;

  Matrix transposed() const { return {.values = values, .row_step = column_step, .column_step = row_step}; }
  Matrix from_row(Index row) const {
    return {.values = values + row * row_step, .row_step = row_step, .column_step = column_step};
  }
};

struct GemmResult {
  float* values;
  Index rows;
  Index columns;
  Index row_step = columns;
  bool accumulate = false;
};

/// Computes c = a b, or adds that to c. It is fastest if b's rows are contiguous, since b is then read in place.
void gemm(const Matrix& a, const Matrix& b, Index depth, const GemmResult& c);

}  // namespace whorl::kernels::cpu
