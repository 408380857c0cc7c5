#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/cpu/micro_kernel.h>
#include <whorl/kernels/cpu/parallel.h>
#include <whorl/kernels/tuning/ceilings.h>
#include <whorl/kernels/tuning/synthetic_operands.h>

#include <limits>

namespace whorl::kernels {
namespace {

double best_seconds(Device device, int rounds, const std::function<void()>& enqueue) {
  Event start(device, true);
  Event end(device, true);
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < rounds; ++round) {
    start.record(device.stream());
    enqueue();
    end.record(device.stream());
    best = std::min(best, end.seconds_since(start));
  }
  return best;
}

/// Takes the best of many short rounds, so that some rounds find a shared machine quiet.
double register_block_rate(Index size) {
  const Index repeats = divide_up(size, 8);
  constexpr Index depth = 128;
  const cpu::MicroKernel micro_kernel = cpu::micro_kernels()[1];
  const std::vector<Index> rows(micro_kernel.rows);
  const std::vector<cpu::Segment> segments(256);
  const cpu::GemmLayout layout{.rows = rows, .segments = segments, .length = depth, .b_step = micro_kernel.columns};
  const Tensor zeros = Tensor::zeros({.c = depth * micro_kernel.columns});
  const double seconds = best_seconds(Device::cpu(), static_cast<int>(size), [&] {
    cpu::parallel_ranges(cpu::max_workers() * repeats, cpu::values_per_thread, [&](Range mine, int /*worker*/) {
      std::array<float, cpu::MicroKernel::max_columns> sums{};
      for (Index i = 0; i < mine.count; ++i)
        micro_kernel.multiply(layout, zeros.data<float>(), zeros.data<float>(), sums.data());
    });
  });
  return static_cast<double>(2 * cpu::max_workers() * repeats * std::ssize(segments) * depth * micro_kernel.rows *
                             micro_kernel.columns) /
         seconds;
}

double convolution_rate(Device device, DType dtype, Index size) {
  const Tensor field = Tensor::empty({.h = size, .w = size, .c = size}, device, dtype);
  const Tensor weights = field.sibling({.n = size, .h = 3, .w = 3, .c = size});
  const conv::Forward args{.window = {.padding = {0, 1, 1}}, .x = field, .w = weights, .y = field};
  const SyntheticOperands synthetic({.args = &args, .subject = field, .signature = signature_of<conv::Forward>()});
  Table& table = Table::named(conv::Forward::name);
  double best = 0;
  for (Table::Row* row : table.candidates(synthetic.call())) {
    if (row->name.starts_with("lab")) continue;
    best = std::max(best, args.flops() / best_seconds(device, 3, [&] { table.run(*row, synthetic.call()); }));
  }
  return best;
}

}  // namespace

double memory_ceiling(Device device, Index floats) {
  const Tensor from = Tensor::zeros({.c = floats}, device);
  const Tensor to = from.sibling(from.shape());
  const double seconds =
      std::min(best_seconds(device, 20, [&] { copy(to, from, device.stream()); }),
               best_seconds(device, 20, [&] { run(arithmetic::Scale{.x = from, .factor = 2, .y = to}); }));
  return 2 * static_cast<double>(from.view().bytes()) / seconds;
}

double arithmetic_ceiling(Device device, DType dtype, Index size) {
  return device.is_cuda() ? convolution_rate(device, dtype, size) : register_block_rate(size);
}

}  // namespace whorl::kernels
