#include <gtest/gtest.h>
#include <whorl/tests/support/ranks.h>

namespace whorl::test {
namespace {

const dist::World* the_world = nullptr;

}  // namespace

const dist::World& world() { return *the_world; }

std::vector<Device> rank_devices() {
  std::vector<Device> devices{Device::cpu()};
  const auto gpus = std::ssize(find_gpus().gpus);
  if (gpus >= world().size()) devices.push_back(world().choose_device(DeviceKind::cuda));
  if (gpus > 0 && world().size() > 1) devices.push_back(Device::cuda(0));
  return devices;
}

}  // namespace whorl::test

int main(int argc, char** argv) {
  const whorl::dist::World world;
  whorl::test::the_world = &world;
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  whorl::test::the_world = nullptr;
  return status;
}
