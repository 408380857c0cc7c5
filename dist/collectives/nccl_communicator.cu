// The NCCL backend.
#include <nccl.h>
#include <whorl/core/dry_run.h>
#include <whorl/core/graph.h>
#include <whorl/core/profile.h>
#include <whorl/dist/collectives/backends.h>
#include <whorl/dist/collectives/transport.h>
#include <whorl/kernels/cuda/launch.cuh>

#include <array>
#include <cstdlib>
#include <exception>
#include <string>
#include <utility>

namespace whorl::dist::detail {
namespace {

using kernels::cuda::each_index;
using kernels::cuda::launch_over;

void check_nccl(ncclResult_t status, const char* doing) {
  if (status == ncclSuccess) return;
  throw Error(std::string("NCCL failed while ") + doing + ": " + ncclGetErrorString(status) +
              ". Set NCCL_DEBUG=WARN for its own account.");
}

ncclDataType_t type_of(const View& view) { return view.dtype == DType::float32 ? ncclFloat32 : ncclFloat64; }

template <class To, class From>
__global__ void put_kernel(To* into, const From* from, Index count, bool accumulate) {
  for (const Index i : each_index(count)) into[i] = accumulate ? To(into[i] + from[i]) : To(from[i]);
}

/// Enqueues on two streams of its own: `wire_` for messages, and `stream_` for everything else.
class NcclTransport final : public Transport {
 public:
  NcclTransport(const Group& group, Device device)
      : stream_(device), wire_(device), ready_(device), arrived_{Event(device), Event(device)} {
    // Gradients, norms and halos each have a communicator. From NCCL 2.26 on, this setting keeps them from deadlocking.
    setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", /*overwrite=*/0);
    ncclUniqueId id{};
    group.agree([&] {
      scratch_ = Tensor::empty({.c = static_cast<Index>(segment_bytes * 2 * slots / sizeof(float))}, device);
      if (group.is_root()) check_nccl(ncclGetUniqueId(&id), "starting");
    });
    id = group.broadcast(id);
    native(stream_);  // NCCL takes the thread's current GPU
    check_nccl(ncclCommInitRank(&comm_, group.size(), id, group.rank()), "connecting the GPUs");
  }

  // ncclCommDestroy waits for the other ranks, which may never arrive after an error.
  ~NcclTransport() override { std::uncaught_exceptions() > 0 ? ncclCommAbort(comm_) : ncclCommDestroy(comm_); }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  const Stream& stream() const { return stream_; }

  // Each hop is a kernel launch.
  Traits traits() const override { return {.segment_bytes = segment_bytes, .latency_bytes = 1U << 20U}; }
  View scratch() override { return scratch_; }

  void start(int slot, std::span<const Message> sends, std::span<const Message> receives) override {
    ready_.record(stream_);
    wire_.wait(ready_);
    check_nccl(ncclGroupStart(), "starting an exchange");
    for (const auto& [values, to] : sends) {
      if (values.size() == 0) continue;
      check_nccl(ncclSend(values.data, values.bytes(), ncclUint8, to, comm_, native(wire_)), "sending");
    }
    for (const auto& [values, from] : receives) {
      if (values.size() == 0) continue;
      check_nccl(ncclRecv(values.data, values.bytes(), ncclUint8, from, comm_, native(wire_)), "receiving");
    }
    check_nccl(ncclGroupEnd(), "enqueuing an exchange");
    arrived_[slot].record(wire_);
  }

  void finish(int slot) override { stream_.wait(arrived_[slot]); }

  void put(const Output& into, const View& from) override {
    if (into.size() == 0) return;
    with_types(into, from, [&]<class To, class From>(To* to, const From* terms) {
      launch_over(into.size(), put_kernel<To, From>, stream_, to, terms, into.size(), into.accumulate);
    });
  }

  void library_sum(const View& values) override {
    check_nccl(ncclAllReduce(values.data, values.data, values.size(), type_of(values), ncclSum, comm_, native(stream_)),
               "summing");
  }

  void check_health() const {
    ncclResult_t status = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(comm_, &status), "reporting its state");
    check_nccl(status, "talking to another rank");
  }

 private:
  static constexpr std::size_t segment_bytes = 2U << 20U;

  static cudaStream_t native(const Stream& stream) { return static_cast<cudaStream_t>(stream.native()); }

  Stream stream_;
  Stream wire_;
  Event ready_;
  std::array<Event, slots> arrived_;
  Tensor scratch_;
  ncclComm_t comm_ = nullptr;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): a graph that captures it shares its ownership
class NcclCommunicator final : public Communicator, public std::enable_shared_from_this<NcclCommunicator> {
 public:
  NcclCommunicator(const Group& group, Device device, SumOptions options)
      : Communicator(group, options), device_(device), ready_(device), done_(device), transport_(group, device) {}

  CommBackend backend() const override { return CommBackend::nccl; }

  void finish() override {
    transport_.check_health();
    if (!std::exchange(started_, false)) return;
    done_.record(transport_.stream());
    const Span span(Work::rank_wait, "wait for sums", &device_.stream());
    device_.stream().wait(done_);
  }

 private:
  void start(Job job, bool /*in_background*/) override {
    if (DryRun::active()) return;
    // ncclCommDestroy waits for every graph that captured the communicator, so each such graph keeps it alive.
    Graph::retain(shared_from_this());
    started_ = true;
    ready_.record(device_.stream());
    transport_.stream().wait(ready_);
    const Span span(Work::sum, job.name, &transport_.stream());
    job.run(transport_, job.operands);
  }

  Device device_;
  Event ready_;
  Event done_;
  bool started_ = false;
  NcclTransport transport_;
};

}  // namespace

std::shared_ptr<Communicator> make_nccl_communicator(const Group& group, Device device, SumOptions options) {
  return std::make_shared<NcclCommunicator>(group, device, options);
}

}  // namespace whorl::dist::detail
