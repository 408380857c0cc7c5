#include <whorl/tests/support/devices.h>

namespace whorl::test {

std::vector<Device> devices() {
  if (find_gpus().gpus.empty()) return {Device::cpu()};
  return {Device::cpu(), Device::cuda(0)};
}

std::vector<Device> gpus() {
  std::vector<Device> all = devices();
  all.erase(all.begin());
  return all;
}

}  // namespace whorl::test
