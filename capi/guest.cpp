#include <whorl/capi/gpu.h>
#include <whorl/capi/guest.h>
#include <whorl/core/host.h>

#include <cfenv>
#include <utility>

namespace whorl::capi {
namespace {

thread_local std::optional<std::fenv_t> their_environment;

}  // namespace

Guest::Guest(Device device, int threads) : their_threads_(host::threads()), they_trap_(fegetexcept() > 0) {
  if (device.is_cuda()) {
    their_gpu_ = current_gpu();
    forget_last_error();
  }
  if (threads > 0) host::set_threads(threads);
  // Kernels may overflow in lanes that they drop. Where that would trap, it would in OpenMP's other threads too.
#pragma omp parallel if (they_trap_)
  std::feholdexcept(&their_environment.emplace());
}

Guest::~Guest() {
#pragma omp parallel if (they_trap_)
  if (const auto environment = std::exchange(their_environment, std::nullopt)) std::fesetenv(&*environment);
  host::set_threads(their_threads_);
  if (their_gpu_) select_gpu(*their_gpu_);
}

}  // namespace whorl::capi
