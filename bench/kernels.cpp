// whorl-kernel-bench: every variant of every kernel under Google Benchmark.
#include <benchmark/benchmark.h>
#include <whorl/bench/calls.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/memory/pool.h>
#include <whorl/kernels/tuning/ceilings.h>
#include <whorl/kernels/tuning/synthetic_operands.h>
#include <whorl/kernels/tuning/tuner.h>

#include <map>

namespace whorl::bench {
namespace {

void print_help() {
  fmt::print(
      "Usage: whorl-kernel-bench [--cuda [--bf16]] [--tiny] [Google Benchmark's flags]\n\n"
      "Times each variant of each kernel, at the presets' shapes. Names are WORKLOAD/KERNEL/SHAPE/VARIANT.\n"
      "--tiny takes shapes that only show that all runs.\n\n"
      "Example: whorl-kernel-bench --benchmark_filter='^ai4hpc/fused.conv/'\n\n");
  benchmark::PrintDefaultHelp();
}

struct Bench {
  Device device;
  DType dtype = DType::float32;
  bool tiny = false;
  double bytes_a_second = 0;
  double flops_a_second = 0;
};

Bench bench_for(std::span<char*> flags) {
  Bench bench;
  for (const std::string_view flag : flags) {
    require(flag == "--cuda" || flag == "--bf16" || flag == "--tiny", "There is no flag {}. See --help.", flag);
    if (flag == "--cuda") require(!find_gpus().gpus.empty(), "--cuda needs a GPU, but {}.", find_gpus().why_none);
    if (flag == "--cuda") bench.device = Device::cuda(0);
    if (flag == "--bf16") bench.dtype = DType::bfloat16;
    bench.tiny |= flag == "--tiny";
  }
  require(bench.device.is_cuda() || bench.dtype == DType::float32, "--bf16 needs --cuda.");
  require(bench.tiny || !bench.device.is_cuda() || !gpu_of(bench.device).is_emulated(),
          "An emulated GPU's times mean nothing, and it would take days. Add --tiny to see that all runs.");

  const Device device = bench.device;
  bench.bytes_a_second = bench.tiny ? kernels::memory_ceiling(device, 1024) : kernels::memory_ceiling(device);
  bench.flops_a_second = bench.tiny ? kernels::arithmetic_ceiling(device, bench.dtype, 8)
                                    : kernels::arithmetic_ceiling(device, bench.dtype);
  Pool::of(device).trim();
  benchmark::AddCustomContext("device",
                              device.is_cuda() ? gpu_of(device).name : fmt::format("CPU, {} threads", host::threads()));
  benchmark::AddCustomContext("type", name_of(bench.dtype));
  benchmark::AddCustomContext("ceiling GB/s", fmt::format("{:.4g}", bench.bytes_a_second / 1e9));
  benchmark::AddCustomContext("ceiling GFLOP/s", fmt::format("{:.4g}", bench.flops_a_second / 1e9));
  return bench;
}

/// Times a variant with events on the device's stream. A GPU's L2 cache is flushed before each run, which also keeps
/// the GPU busy while the run is enqueued.
void time_variant(benchmark::State& state, const Bench& bench, const RecordedCall& recorded, kernels::Table::Row& row) {
  const Device device = bench.device;
  const kernels::SyntheticOperands synthetic(recorded.call);
  const Tensor flusher = Tensor::empty({.c = device.is_cuda() && !bench.tiny ? Index{1} << 26 : 1}, device);
  recorded.table->run(row, synthetic.call());

  Event start(device, true);
  Event end(device, true);
  double total = 0;
  while (state.KeepRunning()) {
    zero(flusher);
    start.record(device.stream());
    recorded.table->run(row, synthetic.call());
    end.record(device.stream());
    const double seconds = std::max(end.seconds_since(start), 1e-9);
    state.SetIterationTime(seconds);
    total += seconds;
  }
  const double runs_a_second = static_cast<double>(state.iterations()) / total;
  const double bytes = synthetic.call().bytes() * runs_a_second;
  const double flops = synthetic.call().flops() * runs_a_second;
  state.counters = {{"GB/s", bytes / 1e9},
                    {"GFLOP/s", flops / 1e9},
                    {"% memory", 100 * bytes / bench.bytes_a_second},
                    {"% arithmetic", 100 * flops / bench.flops_a_second}};
}

void run_all(const Bench& bench) {
  const std::vector<RecordedCall> calls = record_calls(bench.device, bench.dtype, bench.tiny);
  std::map<std::string, int> uses;
  for (const RecordedCall& recorded : calls) {
    const auto [n, d, h, w, c] = recorded.call.subject.shape;
    std::string name = fmt::format("{}/{}/{}x{}x{}x{}x{}", recorded.workload, recorded.table->name(), n, d, h, w, c);
    if (const int count = ++uses[name]; count > 1) name += fmt::format("#{}", count);
    for (kernels::Table::Row* row : recorded.table->candidates(recorded.call)) {
      const auto time = [&bench, &recorded, row](benchmark::State& state) {
        try {
          time_variant(state, bench, recorded, *row);
        } catch (const Error& error) {
          state.SkipWithError(error.what());
        }
        Pool::of(bench.device).trim();
      };
      auto* added = benchmark::RegisterBenchmark(fmt::format("{}/{}", name, row->name).c_str(), time);
      added->UseManualTime()->Unit(benchmark::kMicrosecond);
      if (bench.tiny) added->Iterations(1);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}

}  // namespace
}  // namespace whorl::bench

int main(int argc, char** argv) {
  using namespace whorl;
  benchmark::Initialize(&argc, argv, bench::print_help);
  try {
    kernels::Tuner::instance().set_enabled(false);
    bench::run_all(bench::bench_for({argv + 1, argv + argc}));
  } catch (const Error& error) {
    fmt::print(stderr, "whorl-kernel-bench: {}\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}
