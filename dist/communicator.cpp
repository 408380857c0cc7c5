#include <whorl/dist/communicator.h>
#include <whorl/dist/routes.h>

#include <algorithm>
#include <array>

namespace whorl::dist {
namespace {

class Alone final : public Communicator {
 public:
  Route route() const override { return Route::none; }
  void start_sum(const View& /*values*/) override {}
  void finish() override {}
};

bool ranks_share_a_gpu(const Group& group, Device device) {
  std::array<char, 32> uuid{};
  gpu_of(device).uuid.copy(uuid.data(), uuid.size());
  auto all = group.all_gather(std::vector{uuid});
  std::ranges::sort(all);
  return std::ranges::adjacent_find(all) != all.end();
}

}  // namespace

Route route_for(const Group& group, Device device) {
  if (group.size() == 1) return Route::none;
  if (!device.is_cuda()) return Route::mpi;
  return ranks_share_a_gpu(group, device) ? Route::staged_mpi : Route::nccl;
}

std::shared_ptr<Communicator> Communicator::create(const Group& group, Device device, Algorithm algorithm) {
  const Route route = route_for(group, device);
  if (route == Route::none) return std::make_shared<Alone>();
  return (route == Route::nccl ? detail::make_nccl_communicator : detail::make_mpi_communicator)(group, device,
                                                                                                 algorithm);
}

}  // namespace whorl::dist
