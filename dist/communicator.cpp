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
  find_gpus().gpus[device.index()].uuid.copy(uuid.data(), uuid.size());
  auto all = group.all_gather(std::vector{uuid});
  std::ranges::sort(all);
  return std::ranges::adjacent_find(all) != all.end();
}

}  // namespace

std::shared_ptr<Communicator> Communicator::create(const Group& group, Device device, Algorithm algorithm) {
  if (group.size() == 1) return std::make_shared<Alone>();
  if (device.is_cuda() && !ranks_share_a_gpu(group, device))
    return detail::make_nccl_communicator(group, device, algorithm);
  return detail::make_mpi_communicator(group, device, algorithm);
}

}  // namespace whorl::dist
