#include <nccl.h>
#include <whorl/core/profile.h>
#include <whorl/core/rehearsal.h>
#include <whorl/dist/ring.h>
#include <whorl/dist/routes.h>
#include <whorl/kernels/cuda/launch.cuh>

#include <exception>
#include <string>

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

template <class T>
__global__ void add_kernel(T* into, const T* from, Index count) {
  for (const Index i : each_index(count)) into[i] += from[i];
}

/// Enqueues on a stream of its own.
class NcclTransport final : public Transport {
 public:
  NcclTransport(const Group& group, Device device) : shard_(group.shard()), stream_(device) {
    ncclUniqueId id{};
    group.agree([&] {
      if (group.is_root()) check_nccl(ncclGetUniqueId(&id), "starting");
    });
    id = group.broadcast(id);
    native_stream();  // NCCL takes the thread's current GPU
    check_nccl(ncclCommInitRank(&comm_, group.size(), id, group.rank()), "connecting the GPUs");
  }

  // Destroying waits for the other ranks, which may never come after an error.
  ~NcclTransport() override { std::uncaught_exceptions() > 0 ? ncclCommAbort(comm_) : ncclCommDestroy(comm_); }
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  Shard shard() const override { return shard_; }
  const Stream& stream() const { return stream_; }

  void exchange(const View& send, int to, const View& receive, int from) override {
    cudaStream_t stream = native_stream();
    check_nccl(ncclGroupStart(), "starting an exchange");
    if (send.size() > 0) check_nccl(ncclSend(send.data, send.size(), type_of(send), to, comm_, stream), "sending");
    if (receive.size() > 0)
      check_nccl(ncclRecv(receive.data, receive.size(), type_of(receive), from, comm_, stream), "receiving");
    check_nccl(ncclGroupEnd(), "enqueuing an exchange");
  }

  void add(const View& into, const View& from) override {
    if (into.dtype == DType::float32) {
      launch_over(into.size(), add_kernel<float>, stream_, into.as(), from.as(), into.size());
    } else {
      launch_over(into.size(), add_kernel<double>, stream_, into.as<double>(), from.as<double>(), into.size());
    }
  }

  void library_sum(const View& values) override {
    check_nccl(ncclAllReduce(values.data, values.data, values.size(), type_of(values), ncclSum, comm_, native_stream()),
               "summing");
  }

  void check_health() const {
    ncclResult_t status = ncclSuccess;
    check_nccl(ncclCommGetAsyncError(comm_, &status), "reporting its state");
    check_nccl(status, "talking to another rank");
  }

 private:
  cudaStream_t native_stream() const { return static_cast<cudaStream_t>(stream_.native()); }

  Shard shard_;
  Stream stream_;
  ncclComm_t comm_ = nullptr;
};

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(const Group& group, Device device, Algorithm algorithm)
      : device_(device), algorithm_(algorithm), ready_(device), done_(device), transport_(group, device) {}

  Route route() const override { return Route::nccl; }

  void start_sum(const View& values) override {
    const View scratch = scratch_for(values);
    if (Rehearsal::active()) return;
    ready_.record(device_.stream());
    transport_.stream().wait(ready_);
    const Span span(Work::sum, "all-reduce", &transport_.stream());
    all_reduce(transport_, algorithm_, values, scratch);
  }

  void finish() override {
    transport_.check_health();
    done_.record(transport_.stream());
    const Span span(Work::rank_wait, "wait for sums", &device_.stream());
    device_.stream().wait(done_);
  }

 private:
  View scratch_for(const View& values) {
    const Shape shape = ring_scratch_shape(values, transport_.shard().count);
    if (!scratch_.defined() || scratch_.view().bytes() < shape.size() * size_of(values.dtype)) {
      outgrown_.push_back(scratch_);
      scratch_ = Tensor::empty(shape, device_, values.dtype);
    }
    return {.data = scratch_.data(), .shape = shape, .dtype = values.dtype, .device = device_};
  }

  Device device_;
  Algorithm algorithm_;
  Event ready_;
  Event done_;
  Tensor scratch_;
  std::vector<Tensor> outgrown_;  // which sums in flight, or a graph, may still use
  NcclTransport transport_;
};

}  // namespace

std::shared_ptr<Communicator> make_nccl_communicator(const Group& group, Device device, Algorithm algorithm) {
  return std::make_shared<NcclCommunicator>(group, device, algorithm);
}

}  // namespace whorl::dist::detail
