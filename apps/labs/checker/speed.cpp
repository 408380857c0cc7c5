#include <whorl/apps/labs/checker/kernel_case.h>
#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/apps/labs/checker/wrong_values.h>
#include <whorl/kernels/tuning/ceilings.h>

#include <algorithm>
#include <limits>

namespace whorl::labs {
namespace {

using kernels::Call;
using kernels::Table;

double best_seconds(const Table& table, Table::Row& row, const Call& call) {
  const Device device = call.subject.device;
  Event start(device, /*timed=*/true);
  Event end(device, /*timed=*/true);
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 5; ++round) {
    table.run(row, call);  // keeps the GPU busy while the timed run is enqueued
    start.record(device.stream());
    table.run(row, call);
    end.record(device.stream());
    best = std::min(best, end.seconds_since(start));
  }
  return best;
}

/// Returns the most preferred of Whorl's own variants. Students' variants are recognised by their names' prefix.
Table::Row& library_row(Table& table, const Call& call) {
  std::vector<Table::Row*> rows = table.candidates(call);
  std::erase_if(rows, [](const Table::Row* row) { return row->name.starts_with("lab"); });
  return **std::ranges::max_element(rows, {}, &Table::Row::preference);
}

}  // namespace

bool is_dry_run() { return gpu_of(Device::cuda()).is_emulated(); }

void time_row(std::string_view variant, const KernelCase& trial) {
  const Device device = Device::cuda();
  begin_case(fmt::format("{}, on {}", trial.description, gpu_of(device).name));
  Table& table = Table::named(trial.kernel);
  Comparison result{.name = trial.names.back(), .shape = trial.operands.back().shape, .tolerance = trial.tolerance};
  std::map<std::string, double> times;

  std::vector<Tensor> tensors = trial.tensors_on(device);
  trial.with_call(tensors, [&](const Call& call) {
    times["seconds"] = best_seconds(table, trial.row_for(call, variant), call);
    result.actual = exact_values(tensors.back());
    times["library_seconds"] = best_seconds(table, library_row(table, call), call);
    result.expected = exact_values(tensors.back());
    report_figure("bytes", call.bytes());
    report_figure("flops", call.flops());
  });
  const std::string wrong = explain_wrong_values(result);
  expect(wrong.empty(), "{}", wrong);
  tensors.clear();

  const DType dtype = trial.operands.front().dtype;
  times["bytes_per_second"] = is_dry_run() ? kernels::memory_ceiling(device, 1024) : kernels::memory_ceiling(device);
  times["flops_per_second"] = kernels::arithmetic_ceiling(device, dtype, is_dry_run() ? 8 : 256);
  if (is_dry_run()) return;
  for (const auto& [name, value] : times) report_figure(name, value);
}

}  // namespace whorl::labs
