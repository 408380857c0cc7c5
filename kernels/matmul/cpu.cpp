#include <whorl/kernels/cpu/panel.h>
#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/host_device.h>
#include <whorl/kernels/matmul/op.h>

namespace whorl::kernels::matmul {
namespace {

using cpu::Panel;

/// Lays out one block of b's columns as the register block reads it.
void pack_columns(const Product& args, Index first, Index width, float* packed) {
  const Index row_step = args.transpose_b ? 1 : args.columns();
  const Index column_step = args.transpose_b ? args.depth() : 1;
  for (Index k = 0; k < args.depth(); ++k) {
    for (Index j = first; j < first + width; ++j) {
      *packed++ = j < args.columns() ? args.b.as()[k * row_step + j * column_step] : 0;
    }
  }
}

void compute_block(const Product& args, const Panel& panel, Index first_row, Index first_column, const float* b) {
  const Index rows = std::min(panel.rows, args.rows() - first_row);
  std::array<Index, Panel::max_rows> starts{};
  for (Index r = 0; r < rows; ++r) starts[r] = (first_row + r) * (args.transpose_a ? 1 : args.depth());
  const cpu::Run run;
  std::array<float, Panel::max_rows * Panel::max_columns> block;
  panel.multiply({.rows = std::span(starts).first(rows),
                  .runs = {&run, 1},
                  .length = args.depth(),
                  .a_step = args.transpose_a ? args.rows() : 1,
                  .b_step = panel.columns,
                  .c_step = panel.columns},
                 args.a.as(), b, block.data());

  const Index columns = std::min(panel.columns, args.columns() - first_column);
  for (Index r = 0; r < rows; ++r) {
    float* c = args.c.as() + (first_row + r) * args.columns() + first_column;
    for (Index j = 0; j < columns; ++j) put(c[j], block[r * panel.columns + j], args.c.accumulate);
  }
}

void product(const Product& args, const Context& context) {
  const Panel panel = cpu::panel_for(args.columns());
  const Index across = divide_up(args.columns(), panel.columns);
  const Index down = divide_up(args.rows(), panel.rows);
  const Index block_size = panel.columns * args.depth();
  auto* const packed = static_cast<float*>(context.scratch);

  cpu::parallel_tasks(across, [&](Index block, int /*worker*/) {
    pack_columns(args, block * panel.columns, panel.columns, packed + block * block_size);
  });
  cpu::parallel_tasks(across * down, [&](Index task, int /*worker*/) {
    const Index block = task / down;
    compute_block(args, panel, task % down * panel.rows, block * panel.columns, packed + block * block_size);
  });
}

std::size_t scratch_bytes(const Product& args) {
  return round_up(args.columns(), cpu::panel_for(args.columns()).columns) * args.depth() * sizeof(float);
}

const Register<Product> row({.name = "blocked", .run = product, .scratch_bytes = scratch_bytes});

}  // namespace
}  // namespace whorl::kernels::matmul
