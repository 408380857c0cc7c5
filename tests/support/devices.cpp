#include <whorl/tests/support/devices.h>

namespace whorl::test {

std::vector<Device> devices() {
  if (find_gpus().gpus.empty()) return {Device::cpu()};
  return {Device::cpu(), Device::cuda(0)};
}

}  // namespace whorl::test
