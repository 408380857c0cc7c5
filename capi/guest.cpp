#include <whorl/capi/gpu.h>
#include <whorl/capi/guest.h>
#include <whorl/core/backend/host.h>

namespace whorl::capi {

Guest::Guest(Device device, int threads) : their_threads_(host::threads()) {
  if (device.is_cuda()) {
    their_gpu_ = current_gpu();
    forget_last_error();
  }
  if (threads > 0) host::set_threads(threads);
  // Kernels may overflow in lanes that they drop. The threads that they start inherit this setting.
  std::feholdexcept(&their_environment_);
}

Guest::~Guest() {
  std::fesetenv(&their_environment_);
  host::set_threads(their_threads_);
  if (their_gpu_) select_gpu(*their_gpu_);
}

}  // namespace whorl::capi
