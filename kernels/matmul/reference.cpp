#include <whorl/kernels/matmul/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::matmul {
namespace {

double element(const View& matrix, Index first, bool transpose, Index row, Index column) {
  return values(matrix)[first + (transpose ? column * matrix.shape.c + row : row * matrix.shape.c + column)];
}

void product(const Product& args, const Context& /*context*/) {
  const auto c = start_sum(args.c);
  for (Index i = 0; i < args.c.size(); ++i) {
    const Index batch = i / args.columns() / args.rows();
    for (Index k = 0; k < args.depth(); ++k) {
      c[i] += element(args.a, batch * args.a_stride(), args.transpose_a, i / args.columns() % args.rows(), k) *
              element(args.b, batch * args.depth() * args.columns(), args.transpose_b, k, i % args.columns());
    }
  }
}

const Register row(reference(product));

}  // namespace
}  // namespace whorl::kernels::matmul
