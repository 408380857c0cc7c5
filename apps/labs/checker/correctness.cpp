#include <whorl/apps/labs/checker/inspector.h>
#include <whorl/apps/labs/checker/values.h>
#include <whorl/apps/labs/checker/verdict.h>
#include <whorl/apps/labs/checker/wrong_values.h>
#include <whorl/core/backend/activity.h>
#include <whorl/core/memory/pool.h>
#include <whorl/emulator/control.h>

#include <algorithm>
#include <cmath>

namespace whorl::labs {
namespace {

using emulator::Order;
using kernels::Call;
using kernels::Table;
using Kind = Inspector::Kind;

constexpr std::size_t most_scratch = std::size_t{4} << 20;

/// The expected values come from the reference variant, or from the CPU's variant for a fused kernel, which has none.
std::vector<double> expected_result(const KernelCase& trial, const std::vector<Tensor>& given) {
  Table& table = Table::named(trial.kernel);
  const bool has_reference = std::ranges::count(table.rows(), kernels::Target::reference, &Table::Row::target) > 0;
  std::vector<Tensor> copies(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (!given[i].defined()) continue;
    copies[i] = Tensor::empty(given[i].shape(), Device::cpu(), has_reference ? DType::float64 : DType::float32);
    copies[i].assign(given[i].values());
  }
  trial.with_call(copies, [&](const Call& call) { table.run(call); });
  return exact_values(copies.back());
}

void watch_operands(Inspector& inspector, const KernelCase& trial, const std::vector<Tensor>& tensors,
                    bool follow_warps) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    inspector.watch(trial.names[i], i + 1 < tensors.size() ? Kind::input : Kind::result,
                    {tensors[i].view(), trial.operands[i].accumulate}, follow_warps && i == 0);
  }
}

std::vector<double> run_row(std::string_view variant, const KernelCase& trial, const std::vector<Tensor>& tensors,
                            Order order) {
  const Device device = tensors.front().device();
  const emulator::ScopedSettings settings({.order = order});
  trial.with_call(tensors, [&](const Call& call) {
    const Table::Row& row = trial.row_for(call, variant);
    const std::size_t bytes = row.scratch_bytes(call.args);
    expect(bytes <= most_scratch, "It asks for {} bytes of scratch memory, far more than this call can need.", bytes);
    const Tensor scratch = Tensor::empty({.c = divide_up(static_cast<Index>(bytes), 2)}, device, DType::bfloat16);
    if (Inspector* inspector = Inspector::active()) inspector->watch("scratch", Kind::scratch, scratch);

    const auto demands = [&] {
      return std::pair(detail::activity().host_waits, Pool::of(device).usage().system_allocations);
    };
    const auto before = demands();
    row.run(call.args, {.stream = device.stream(), .scratch = scratch.data()});
    expect(demands() == before,
           "It allocated memory or waited for the GPU. A row may only enqueue work, or a step could not be captured as "
           "a graph. Ask for memory with `scratch_bytes`.");
    device.stream().synchronize();
  });
  return exact_values(tensors.back());
}

void require_same(const Comparison& shuffled, const std::vector<double>& other, const char* order) {
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  const auto [mine, theirs] = std::ranges::mismatch(shuffled.actual, other, same);
  if (theirs == other.end()) return;
  reject(
      fmt::format("Race: the result depends on the order in which threads run. {} is {} when they are shuffled, and "
                  "{} when they run {}. Look for memory that one thread writes and another reads, with no "
                  "__syncthreads() between.",
                  name_of_value(shuffled.name, shuffled.shape, theirs - other.begin()), *mine, *theirs, order));
}

}  // namespace

Conduct check_row(std::string_view variant, const KernelCase& trial, bool follow_warps) {
  begin_case(trial.description);
  const Device device = Device::cuda();
  Pool::of(device).set_checking(true);
  const std::vector<Tensor> tensors = trial.tensors_on(device);
  Comparison result{.name = trial.names.back(),
                    .shape = tensors.back().shape(),
                    .expected = expected_result(trial, tensors),
                    .before = trial.operands.back().accumulate ? exact_values(tensors.back()) : std::vector<double>(),
                    .tolerance = trial.tolerance};

  Conduct conduct;
  std::string blind_read;
  {
    Inspector inspector;
    watch_operands(inspector, trial, tensors, follow_warps);
    const Index instructions = emulator::matrix_instructions();
    result.actual = run_row(variant, trial, tensors, Order::shuffled);
    conduct = {.traffic = inspector.traffic(), .matrix_instructions = emulator::matrix_instructions() - instructions};
    blind_read = inspector.blind_read();
    if (const std::vector<Index> missed = inspector.unwritten(); !missed.empty()) {
      reject(fmt::format("Your kernels never wrote {} of the {} values of {}. The first is {}.", missed.size(),
                         result.actual.size(), result.name, name_of_value(result.name, result.shape, missed.front())));
    }
  }

  // These also find the races that the inspector cannot see, through cp.async and ldmatrix.
  require_same(result, run_row(variant, trial, trial.tensors_on(device), Order::forward), "first to last");
  require_same(result, run_row(variant, trial, trial.tensors_on(device), Order::reverse), "last to first");

  const std::string wrong = explain_wrong_values(result);
  const bool has_nan = std::ranges::any_of(result.actual, [](double value) { return std::isnan(value); });
  expect(wrong.empty(), "{} {}", wrong, has_nan ? blind_read : trial.hint);
  return conduct;
}

}  // namespace whorl::labs
