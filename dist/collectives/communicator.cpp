#include <whorl/core/check.h>
#include <whorl/dist/collectives/all_reduce.h>
#include <whorl/dist/collectives/backends.h>
#include <whorl/dist/collectives/communicator.h>

#include <algorithm>
#include <array>

namespace whorl::dist {
namespace {

class SingleRankCommunicator final : public Communicator {
 public:
  explicit SingleRankCommunicator(const Group& group) : Communicator(group, {}) {}
  CommBackend backend() const override { return CommBackend::none; }
  void finish() override {}

 private:
  void start(Job /*job*/, bool /*in_background*/) override {}
};

/// The transports add only float32 and float64.
void require_summable(const View& values) {
  require(values.dtype != DType::bfloat16,
          "Communicator: bfloat16 values cannot be summed. Cast them to float32; bfloat16_wire halves what is sent.");
}

bool ranks_share_a_gpu(const Group& group, Device device) {
  std::array<char, 32> uuid{};
  gpu_of(device).uuid.copy(uuid.data(), uuid.size());
  auto all = group.all_gather(std::vector{uuid});
  std::ranges::sort(all);
  return std::ranges::adjacent_find(all) != all.end();
}

}  // namespace

CommBackend comm_backend_for(const Group& group, Device device) {
  if (group.size() == 1) return CommBackend::none;
  if (!device.is_cuda()) return CommBackend::mpi;
  return ranks_share_a_gpu(group, device) ? CommBackend::staged_mpi : CommBackend::nccl;
}

Range aligned_part(Shard shard, Index values) {
  constexpr Index block = 16;
  const Range blocks = shard.part_of(divide_up(values, block));
  const Index first = std::min(blocks.first * block, values);
  return {.first = first, .count = std::min(blocks.end() * block, values) - first};
}

std::shared_ptr<Communicator> Communicator::create(const Group& group, Device device, SumOptions options) {
  const CommBackend backend = comm_backend_for(group, device);
  if (backend == CommBackend::none) return std::make_shared<SingleRankCommunicator>(group);
  const auto make = backend == CommBackend::nccl ? detail::make_nccl_communicator : detail::make_mpi_communicator;
  return make(group, device, options);
}

Communicator::Communicator(const Group& group, SumOptions options)
    : shard_(group.shard()),
      options_(options),
      topology_(std::make_shared<detail::Topology>(group.all_gather(std::vector{group.host()}), group.rank())) {}

void Communicator::complete(Job job) {
  start(std::move(job), /*in_background=*/false);
  finish();
}

Communicator::Job Communicator::sum_job(const View& values) const {
  require_summable(values);
  return {"all-reduce", {values}, [this](detail::Transport& transport, std::span<const View> operands) {
            all_reduce(transport, *topology_, options_, operands[0]);
          }};
}

void Communicator::sum(const View& values) { complete(sum_job(values)); }

void Communicator::start_sum(const View& values) { start(sum_job(values), /*in_background=*/true); }

void Communicator::reduce_scatter(const View& values) {
  require_summable(values);
  complete({"reduce-scatter", {values}, [this](detail::Transport& transport, std::span<const View> operands) {
              detail::Pipeline pipeline(transport, options_.bfloat16_wire);
              topology_->all.reduce_scatter(pipeline, operands[0]);
            }});
}

void Communicator::all_gather(const View& values) {
  complete({"all-gather", {values}, [this](detail::Transport& transport, std::span<const View> operands) {
              detail::Pipeline pipeline(transport, /*compress=*/false);
              topology_->all.all_gather(pipeline, operands[0]);
            }});
}

void Communicator::exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) {
  std::vector<Message> all = sends;
  all.insert(all.end(), receives.begin(), receives.end());
  Job job{.name = "exchange"};
  for (const Message& message : all) job.operands.push_back(message.values);
  job.run = [&](detail::Transport& transport, std::span<const View> operands) {
    for (std::size_t i = 0; i < all.size(); ++i) all[i].values = operands[i];
    transport.start(0, std::span(all).first(sends.size()), std::span(all).last(receives.size()));
    transport.finish(0);
  };
  complete(std::move(job));
}

}  // namespace whorl::dist
