#include <whorl/core/check.h>
#include <whorl/dist/collectives/mpi_transport.h>
#include <whorl/kernels/cpu/add.h>

#include <algorithm>
#include <array>
#include <limits>
#include <thread>

namespace whorl::dist::detail {
namespace {

MPI_Datatype type_of(const View& view) {
  if (view.dtype == DType::bfloat16) return MPI_UINT16_T;
  return view.dtype == DType::float32 ? MPI_FLOAT : MPI_DOUBLE;
}

int count_of(const View& view) {
  if (view.size() > std::numeric_limits<int>::max()) fail("MPI cannot send {} values in one message.", view.size());
  return static_cast<int>(view.size());
}

}  // namespace

MpiTransport::MpiTransport(const Group& group)
    : comm_(MpiComm::duplicate(group.handles().data.get())),
      spans_hosts_(group.spans_hosts()),
      shared_ring_(spans_hosts_ ? nullptr : SharedRing::create(group)) {}

// Within a host the receiver's own core copies each message, so sending cannot overlap with adding.
Transport::Traits MpiTransport::traits() const {
  return {.segment_bytes = 512U << 10U,
          .latency_bytes = shared_ring_ ? 4U << 10U : 64U << 10U,
          .segments_per_chunk = spans_hosts_ ? 8 : 1};
}

View MpiTransport::scratch() {
  scratch_.resize(traits().segment_bytes * 2 * slots / sizeof(CacheLine));
  return {.data = scratch_.data()};
}

void MpiTransport::start(int slot, std::span<const Message> sends, std::span<const Message> receives) {
  std::vector<MPI_Request>& requests = requests_[slot];
  for (const auto& [values, from] : receives) {
    if (values.size() == 0) continue;
    MPI_Irecv(values.data, count_of(values), type_of(values), from, 0, comm_.get(), &requests.emplace_back());
  }
  for (const auto& [values, to] : sends) {
    if (values.size() == 0) continue;
    MPI_Isend(values.data, count_of(values), type_of(values), to, 0, comm_.get(), &requests.emplace_back());
  }
}

void MpiTransport::put(const Output& into, const View& from) {
  if (into.accumulate && from.dtype == DType::float32) {
    kernels::cpu::add_on_this_thread(into.as(), from.as(), into.size());
    return;
  }
  with_types(into, from, [count = into.size(), accumulate = into.accumulate]<class T>(T* to, const auto* terms) {
    if (accumulate) {
      for (Index i = 0; i < count; ++i) to[i] = T(to[i] + terms[i]);
    } else {
      for (Index i = 0; i < count; ++i) to[i] = T(terms[i]);
    }
  });
}

bool MpiTransport::sum_in_shared_memory(const View& values) {
  if (!shared_ring_ || values.dtype != DType::float32) return false;
  shared_ring_->sum(values, [this](const std::function<bool()>& is_done) { wait_until(is_done); });
  return true;
}

void MpiTransport::library_sum(const View& values) {
  if (in_background_) {
    MPI_Iallreduce(MPI_IN_PLACE, values.data, count_of(values), type_of(values), MPI_SUM, comm_.get(),
                   &requests_[0].emplace_back());
    wait(requests_[0]);
  } else {
    MPI_Allreduce(MPI_IN_PLACE, values.data, count_of(values), type_of(values), MPI_SUM, comm_.get());
  }
}

void MpiTransport::wait(std::vector<MPI_Request>& requests) const {
  wait_until([&] {
    int done = 0;
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
    return done != 0;
  });
  requests.clear();
}

void MpiTransport::wait_until(const std::function<bool()>& is_done) const {
  for (std::size_t polls = 1; !is_done(); ++polls) {
    if (cancelled_) throw Error("A sum over the ranks was abandoned.");
    if (sleeps_between_polls_) std::this_thread::sleep_for(std::chrono::microseconds(100));
    if (polls % 64 != 0) continue;
    // Another rank may need this core, or may be waiting for MPI to make progress on this rank.
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_.get(), &found, MPI_STATUS_IGNORE);
    std::this_thread::yield();
  }
}

}  // namespace whorl::dist::detail
