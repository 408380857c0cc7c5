#include <whorl/kernels/matmul/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::matmul {
namespace {

double element(const View& matrix, bool transpose, Index row, Index column) {
  return values(matrix)[transpose ? column * matrix.shape.c + row : row * matrix.shape.c + column];
}

void product(const Product& args, const Context& /*context*/) {
  const auto c = start_sum(args.c);
  for (Index i = 0; i < args.rows(); ++i) {
    for (Index j = 0; j < args.columns(); ++j) {
      for (Index k = 0; k < args.depth(); ++k) {
        c[i * args.columns() + j] += element(args.a, args.transpose_a, i, k) * element(args.b, args.transpose_b, k, j);
      }
    }
  }
}

const Register row(reference(product));

}  // namespace
}  // namespace whorl::kernels::matmul
