#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/workflows/bench/bench_allreduce.h>
#include <whorl/workflows/bench/bench_kernels.h>
#include <whorl/workflows/bench/bench_read.h>
#include <whorl/workflows/bench/bench_step.h>

namespace whorl::app {
namespace {

template <class Options>
void run_benchmark(const Invocation& invocation, Printout (*benchmark)(const Context&, const Options&),
                   const char* example) {
  Options options;
  bool json = false;
  if (!parse(invocation, usage_of(options), example, &json)) return;
  const Printout result = benchmark(invocation.context(), options);
  print_on_root(invocation, json ? result.json : result.text);
}

}  // namespace

void bench_step(const Invocation& invocation) {
  run_benchmark(invocation, workflows::bench_step, "whorl bench step --model ai4hpc --shape 16,3,248,192");
}

void bench_kernels(const Invocation& invocation) {
  run_benchmark(invocation, workflows::bench_kernels, "whorl bench kernels --model ai4hpc --shape 89,3,248,192");
}

void bench_read(const Invocation& invocation) {
  run_benchmark(invocation, workflows::bench_read, "whorl bench read --data flow.h5 --crop 64");
}

void bench_allreduce(const Invocation& invocation) {
  run_benchmark(invocation, workflows::bench_allreduce, "mpirun -n 4 whorl bench allreduce");
}

}  // namespace whorl::app
