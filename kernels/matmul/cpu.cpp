#include <whorl/kernels/cpu/gemm.h>
#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/matmul/op.h>

namespace whorl::kernels::matmul {
namespace {

cpu::Matrix matrix_in(const View& view, Index first, bool transpose) {
  const cpu::Matrix stored{.values = view.as() + first, .row_step = view.shape.c};
  return transpose ? stored.transposed() : stored;
}

void product(const Product& args, const Context& /*context*/) {
  const Index rows = std::min<Index>(192, divide_up(args.rows(), divide_up(cpu::max_workers(), args.batches)));
  const Index blocks = divide_up(args.rows(), rows);
  cpu::parallel_ranges(
      args.batches * blocks, rows * args.columns() * args.depth() / 16, [&](Range tasks, int /*worker*/) {
        for (Index task = tasks.first; task < tasks.end(); ++task) {
          const Index batch = task / blocks;
          const Index first = task % blocks * rows;
          cpu::gemm(matrix_in(args.a, batch * args.a_stride(), args.transpose_a).from_row(first),
                    matrix_in(args.b, batch * args.depth() * args.columns(), args.transpose_b), args.depth(),
                    {.values = args.c.as() + (batch * args.rows() + first) * args.columns(),
                     .rows = std::min(rows, args.rows() - first),
                     .columns = args.columns(),
                     .accumulate = args.c.accumulate});
        }
      });
}

const Register<Product> row({.name = "blocked", .run = product});

}  // namespace
}  // namespace whorl::kernels::matmul
