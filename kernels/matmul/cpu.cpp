#include <whorl/kernels/cpu/micro_kernel.h>
#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/host_device.h>
#include <whorl/kernels/matmul/op.h>

namespace whorl::kernels::matmul {
namespace {

using cpu::MicroKernel;

/// Packs one panel of b's columns for the micro-kernel.
void pack_columns(const Product& args, Index first, Index width, float* packed) {
  const Index row_step = args.transpose_b ? 1 : args.columns();
  const Index column_step = args.transpose_b ? args.depth() : 1;
  for (Index k = 0; k < args.depth(); ++k) {
    for (Index j = first; j < first + width; ++j) {
      *packed++ = j < args.columns() ? args.b.as()[k * row_step + j * column_step] : 0;
    }
  }
}

void compute_block(const Product& args, const MicroKernel& micro_kernel, Index first_row, Index first_column,
                   const float* b) {
  const Index rows = std::min(micro_kernel.rows, args.rows() - first_row);
  std::array<Index, MicroKernel::max_rows> starts{};
  for (Index r = 0; r < rows; ++r) starts[r] = (first_row + r) * (args.transpose_a ? 1 : args.depth());
  const cpu::Segment segment;
  std::array<float, MicroKernel::max_rows * MicroKernel::max_columns> block;
  micro_kernel.multiply({.rows = std::span(starts).first(rows),
                         .segments = {&segment, 1},
                         .length = args.depth(),
                         .a_step = args.transpose_a ? args.rows() : 1,
                         .b_step = micro_kernel.columns,
                         .c_step = micro_kernel.columns},
                        args.a.as(), b, block.data());

  const Index columns = std::min(micro_kernel.columns, args.columns() - first_column);
  for (Index r = 0; r < rows; ++r) {
    float* c = args.c.as() + (first_row + r) * args.columns() + first_column;
    for (Index j = 0; j < columns; ++j) put(c[j], block[r * micro_kernel.columns + j], args.c.accumulate);
  }
}

void product(const Product& args, const Context& context) {
  const MicroKernel micro_kernel = cpu::micro_kernel_for(args.columns());
  const Index across = divide_up(args.columns(), micro_kernel.columns);
  const Index down = divide_up(args.rows(), micro_kernel.rows);
  const Index block_size = micro_kernel.columns * args.depth();
  auto* const packed = static_cast<float*>(context.scratch);

  cpu::parallel_tasks(across, [&](Index block, int /*worker*/) {
    pack_columns(args, block * micro_kernel.columns, micro_kernel.columns, packed + block * block_size);
  });
  cpu::parallel_tasks(across * down, [&](Index task, int /*worker*/) {
    const Index block = task / down;
    compute_block(args, micro_kernel, task % down * micro_kernel.rows, block * micro_kernel.columns,
                  packed + block * block_size);
  });
}

std::size_t scratch_bytes(const Product& args) {
  return round_up(args.columns(), cpu::micro_kernel_for(args.columns()).columns) * args.depth() * sizeof(float);
}

const Register<Product> row({.name = "blocked", .run = product, .scratch_bytes = scratch_bytes});

}  // namespace
}  // namespace whorl::kernels::matmul
