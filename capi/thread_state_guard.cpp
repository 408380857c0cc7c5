#include <whorl/capi/gpu.h>
#include <whorl/capi/thread_state_guard.h>
#include <whorl/core/backend/host.h>

namespace whorl::capi {

ThreadStateGuard::ThreadStateGuard(Device device, int threads) : saved_threads_(host::threads()) {
  if (device.is_cuda()) {
    saved_gpu_ = current_gpu();
    forget_last_error();
  }
  if (threads > 0) host::set_threads(threads);
  // Kernels may overflow in lanes that they drop. The threads that they start inherit this setting.
  std::feholdexcept(&saved_environment_);
}

ThreadStateGuard::~ThreadStateGuard() {
  std::fesetenv(&saved_environment_);
  host::set_threads(saved_threads_);
  if (saved_gpu_) select_gpu(*saved_gpu_);
}

}  // namespace whorl::capi
