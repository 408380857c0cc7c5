#include <whorl/capi/transfer.h>
#include <whorl/kernels/cpu/parallel.h>

#include <vector>

namespace whorl::capi {
namespace {

/// By value, so that the compiler knows that no store changes it.
template <class Value>
Index move_rows(const Transfer transfer, Range rows) {  // NOLINT(performance-unnecessary-value-param)
  const Shape& shape = transfer.shape;
  Index fault = Transfer::no_fault;
  for (Index row = rows.first; row < rows.end(); ++row) {
    const Index plane = row / shape.h;
    for (Index x = 0; x < shape.w; ++x)
      fault = std::max(fault, transfer.move_cell<Value>(plane / shape.d, plane % shape.d, row % shape.h, x));
  }
  return fault;
}

}  // namespace

void run_on_host(const Transfer& transfer) {
  const Shape& shape = transfer.shape;
  std::vector faults(kernels::cpu::max_workers(), *transfer.fault);
  kernels::cpu::parallel_ranges(shape.cells() / shape.w, shape.w * shape.c, [&](Range rows, int worker) {
    faults[worker] = transfer.is_double ? move_rows<double>(transfer, rows) : move_rows<float>(transfer, rows);
  });
  *transfer.fault = std::ranges::max(faults);
}

}  // namespace whorl::capi
