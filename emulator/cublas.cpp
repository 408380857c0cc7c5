// The part of cuBLAS that Whorl calls.
#include <cublas_v2.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/memory.h>
#include <whorl/emulator/streams.h>

#include <algorithm>
#include <cstdint>
#include <vector>

using namespace whorl::emulator;

struct cublasContext {
  int gpu = 0;
  cudaStream_t stream = nullptr;
};

namespace {

/// Column-major. `rows` and `columns` are those after any transposition.
struct Matrix {
  const float* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;
  bool transposed = false;

  float at(std::int64_t row, std::int64_t column) const {
    return transposed ? data[row * leading + column] : data[column * leading + row];
  }

  bool is_valid_on(int gpu) const {
    const std::int64_t run = transposed ? columns : rows;
    const std::int64_t runs = transposed ? rows : columns;
    if (run < 0 || runs < 0 || leading < std::max<std::int64_t>(run, 1)) return false;
    return run * runs == 0 || is_on_gpu(gpu, data, ((runs - 1) * leading + run) * sizeof(float));
  }
};

void multiply(float alpha, const Matrix& a, const Matrix& b, float beta, float* c, std::int64_t leading) {
  std::vector<float> packed(a.rows * a.columns);
  for (std::int64_t k = 0; k < a.columns; ++k) {
    for (std::int64_t row = 0; row < a.rows; ++row) packed[k * a.rows + row] = a.at(row, k);
  }
  for (std::int64_t column = 0; column < b.columns; ++column) {
    std::vector<double> sums(a.rows);
    for (std::int64_t k = 0; k < a.columns; ++k) {
      const double factor = b.at(k, column);
      for (std::int64_t row = 0; row < a.rows; ++row) sums[row] += packed[k * a.rows + row] * factor;
    }
    for (std::int64_t row = 0; row < a.rows; ++row) {
      float& result = c[column * leading + row];
      result = static_cast<float>(alpha * sums[row]) + (beta == 0 ? 0 : beta * result);
    }
  }
}

}  // namespace

// Parameters are named in this project's style, not as in cuBLAS's header.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* cublasGetStatusName(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    default: return "CUBLAS_STATUS_EXECUTION_FAILED";
  }
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext{.gpu = current_gpu()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_v2_64(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, std::int64_t m,
                                 std::int64_t n, std::int64_t k, const float* alpha, const float* a,
                                 std::int64_t leading_a, const float* b, std::int64_t leading_b, const float* beta,
                                 float* c, std::int64_t leading_c) {
  const int gpu = handle->gpu;
  if (gpu != current_gpu() || gpu != gpu_of(handle->stream)) {
    explain("A cuBLAS handle was used with another GPU than the one on which it was made.");
    return CUBLAS_STATUS_EXECUTION_FAILED;
  }
  const Matrix left{a, m, k, leading_a, on_a != CUBLAS_OP_N};
  const Matrix right{b, k, n, leading_b, on_b != CUBLAS_OP_N};
  if (!left.is_valid_on(gpu) || !right.is_valid_on(gpu) || !Matrix{c, m, n, leading_c}.is_valid_on(gpu)) {
    explain("A cuBLAS matrix has too short a leading dimension, or does not lie within an allocation on the GPU.");
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  enqueue(handle->stream, [=, alpha = *alpha, beta = *beta] { multiply(alpha, left, right, beta, c, leading_c); });
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
