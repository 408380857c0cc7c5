// NCCL over MPI. A group becomes three steps of its stream: stage and send, meet the other ranks, store the results.
#include <nccl.h>
#include <whorl/emulator/errors.h>
#include <whorl/emulator/exchange.h>
#include <whorl/emulator/graphs.h>
#include <whorl/emulator/memory.h>
#include <whorl/emulator/nccl_setup.h>
#include <whorl/emulator/streams.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <thread>
#include <utility>
#include <vector>

using namespace whorl::emulator;

namespace whorl::emulator {

/// The part of a communicator that enqueued work keeps alive.
struct Link {  // NOLINT(misc-use-internal-linkage): ncclComm, which NCCL declares, holds one
  MPI_Comm mpi = MPI_COMM_NULL;
  int size = 1;
  int rank = 0;
  int gpu = 0;
  std::atomic<bool> aborted = false;
  std::atomic<ncclResult_t> error = ncclSuccess;
};

}  // namespace whorl::emulator

struct ncclComm {
  std::shared_ptr<Link> link = std::make_shared<Link>();
  StreamPoint latest;  ///< A communicator's operations run in the order of their calls, whatever their streams.
  std::jthread driver;
  std::shared_ptr<void> graph_references = std::make_shared<int>();  ///< Each graph that captured it shares this.
};

namespace {

enum class Action : std::uint8_t { send, receive, all_reduce };

struct Call {
  Action action = Action::send;
  const void* source = nullptr;
  void* target = nullptr;
  std::size_t count = 0;
  ncclDataType_t type = ncclFloat;
  int peer = 0;
  ncclComm_t communicator = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<const Exchange::Bytes*> received;

  std::size_t bytes() const {
    if (type == ncclInt8 || type == ncclUint8) return count;
    return count * (type == ncclDouble ? sizeof(double) : sizeof(float));
  }
};

template <class T>
void add_up(const Call& call) {
  auto* sum = static_cast<T*>(call.target);
  std::fill_n(sum, call.count, T{0});
  for (const Exchange::Bytes* part : call.received) {
    const auto* terms = reinterpret_cast<const T*>(part->data());
    for (std::size_t i = 0; i < call.count; ++i) sum[i] += terms[i];
  }
}

class Batch {
 public:
  Batch(std::shared_ptr<Link> link, std::vector<Call> calls) : link_(std::move(link)), calls_(std::move(calls)) {}

  /// Runs again at each launch if the batch is part of a graph.
  void start() {
    exchange_ = std::make_unique<Exchange>(link_->mpi, link_->rank);
    if (link_->aborted) return;
    for (Call& call : calls_) {
      call.received.clear();
      const bool with_all = call.action == Action::all_reduce;
      const int kind = with_all ? 1 + call.type : 0;
      for (int peer = 0; peer < link_->size; ++peer) {
        if (!with_all && peer != call.peer) continue;
        if (call.action != Action::receive) exchange_->send(peer, kind, call.source, call.bytes());
        if (call.action != Action::send) call.received.push_back(&exchange_->receive(peer, kind, call.bytes()));
      }
    }
  }

  bool poll() {
    if (!link_->aborted) return exchange_->poll();
    exchange_->abandon();
    return true;
  }

  void finish() {
    if (link_->aborted) return;
    if (!exchange_->mismatch().empty()) {
      explain(exchange_->mismatch());
      link_->error = ncclInvalidUsage;
    }
    for (const Call& call : calls_) {
      if (call.action == Action::receive) std::ranges::copy(*call.received[0], static_cast<std::byte*>(call.target));
      if (call.action == Action::all_reduce && call.type == ncclFloat) add_up<float>(call);
      if (call.action == Action::all_reduce && call.type == ncclDouble) add_up<double>(call);
    }
  }

 private:
  std::shared_ptr<Link> link_;
  std::vector<Call> calls_;
  std::unique_ptr<Exchange> exchange_;
};

thread_local int group_depth = 0;
thread_local std::vector<Call> grouped_calls;

/// Enqueues the calls so far, as a batch for each communicator and stream.
void flush_group() {
  std::vector<Call> calls = std::exchange(grouped_calls, {});
  while (!calls.empty()) {
    ncclComm* communicator = calls.front().communicator;
    cudaStream_t stream = calls.front().stream;
    const auto others = std::ranges::stable_partition(
        calls, [&](const Call& call) { return call.communicator == communicator && call.stream == stream; });
    const auto batch = std::make_shared<Batch>(communicator->link, std::vector(calls.begin(), others.begin()));
    calls.erase(calls.begin(), others.begin());

    if (!is_captured(stream)) enqueue_wait(stream, communicator->latest);
    enqueue(stream, [batch] { batch->start(); });
    enqueue_rendezvous(stream, [batch] { return batch->poll(); });
    enqueue(stream, [batch] { batch->finish(); });
    const auto note_as_latest = [communicator](cudaStream_t on) { communicator->latest = end_of(on); };
    if (is_captured(stream)) {
      capture_retain(communicator->graph_references);
      capture_call(stream, note_as_latest);
    } else {
      note_as_latest(stream);
    }
  }
}

ncclResult_t refuse(const char* why) {
  explain(why);
  return ncclInvalidArgument;
}

ncclResult_t submit(const Call& call) {
  if (call.communicator == nullptr) return refuse("An NCCL call was given no communicator.");
  const Link& link = *call.communicator->link;
  const bool is_bytes = call.type == ncclInt8 || call.type == ncclUint8;
  if (call.type != ncclFloat && call.type != ncclDouble && (!is_bytes || call.action == Action::all_reduce)) {
    return refuse("NCCL is emulated for float and double, and for sending bytes.");
  }
  if (call.bytes() > INT_MAX) return refuse("NCCL is emulated for messages under 2 GiB.");
  if (call.peer < 0 || call.peer >= link.size) return refuse("An NCCL call names a peer that does not exist.");
  if (gpu_of(call.stream) != link.gpu) return refuse("An NCCL call was given a stream of another GPU.");
  if ((call.action != Action::receive && !is_on_gpu(link.gpu, call.source, call.bytes())) ||
      (call.action != Action::send && !is_on_gpu(link.gpu, call.target, call.bytes()))) {
    return refuse("An NCCL buffer does not lie within an allocation on the communicator's GPU.");
  }
  grouped_calls.push_back(call);
  if (group_depth == 0) flush_group();
  return ncclSuccess;
}

/// NCCL waits until the graphs that captured a communicator are destroyed, even in ncclCommAbort.
void require_no_graphs(const ncclComm& communicator, const std::string& call) {
  if (communicator.graph_references.use_count() > 1)
    fault(call + " would hang: a graph that captured the communicator still lives. Destroy the graph first.");
}

/// A GPU serves its peers while its host is busy elsewhere, say in an MPI call that waits for those peers.
std::jthread start_driver() {
  int threading = MPI_THREAD_SINGLE;
  MPI_Query_thread(&threading);
  if (threading != MPI_THREAD_MULTIPLE) return {};
  return std::jthread([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      serve_overdue_rendezvous();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });
}

}  // namespace

// Parameters are named in this project's style, not as in NCCL's header.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    default: return "unknown result code";
  }
}

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = make_unique_id();
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank) {
  if (rank < 0 || rank >= size) return refuse("ncclCommInitRank was given a rank outside the communicator.");
  const std::optional<MPI_Comm> mpi = join(id, size, rank, current_gpu());
  if (!mpi) return ncclInvalidUsage;
  *communicator = new ncclComm;
  Link& link = *(*communicator)->link;
  link.mpi = *mpi;
  link.size = size;
  link.rank = rank;
  link.gpu = current_gpu();
  if (size > 1) (*communicator)->driver = start_driver();
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  if (communicator == nullptr) return ncclSuccess;
  require_no_graphs(*communicator, "ncclCommDestroy");
  run_until(communicator->latest);
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (communicator->link->size > 1 && finalized == 0) MPI_Comm_free(&communicator->link->mpi);
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  if (communicator == nullptr) return ncclSuccess;
  require_no_graphs(*communicator, "ncclCommAbort");
  // The MPI communicator is kept, so that no later one can inherit its stray messages.
  communicator->link->aborted = true;
  try_run_until(communicator->latest);
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* error) {
  if (communicator == nullptr) return refuse("ncclCommGetAsyncError was given no communicator.");
  *error = communicator->link->error;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (group_depth == 0) return ncclInvalidUsage;
  if (--group_depth == 0) flush_group();
  return ncclSuccess;
}

ncclResult_t ncclSend(const void* source, std::size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream) {
  return submit({Action::send, source, nullptr, count, type, peer, communicator, stream});
}

ncclResult_t ncclRecv(void* target, std::size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream) {
  return submit({Action::receive, nullptr, target, count, type, peer, communicator, stream});
}

ncclResult_t ncclAllReduce(const void* source, void* target, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  if (operation != ncclSum) return refuse("ncclAllReduce is emulated for sums.");
  return submit({Action::all_reduce, source, target, count, type, 0, communicator, stream});
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
