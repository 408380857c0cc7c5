#include <whorl/core/check.h>
#include <whorl/dist/mpi_transport.h>

#include <algorithm>
#include <array>
#include <limits>
#include <thread>

namespace whorl::dist::detail {
namespace {

MPI_Datatype type_of(const View& view) { return view.dtype == DType::float32 ? MPI_FLOAT : MPI_DOUBLE; }

int count_of(const View& view) {
  if (view.size() > std::numeric_limits<int>::max()) fail("MPI cannot send {} values in one message.", view.size());
  return static_cast<int>(view.size());
}

template <class T>
void add_values(T* into, const T* from, Index count) {
  std::transform(into, into + count, from, into, std::plus());
}

}  // namespace

MpiTransport::MpiTransport(const Group& group)
    : shard_(group.shard()), comm_(MpiComm::duplicate(group.handles().data.get())) {}

void MpiTransport::exchange(const View& send, int to, const View& receive, int from) {
  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(receive.data, count_of(receive), type_of(receive), from, 0, comm_.get(), &requests.front());
  MPI_Isend(send.data, count_of(send), type_of(send), to, 0, comm_.get(), &requests.back());
  wait(requests);
}

void MpiTransport::add(const View& into, const View& from) {
  if (into.dtype == DType::float32) {
    add_values(into.as(), from.as(), into.size());
  } else {
    add_values(into.as<double>(), from.as<double>(), into.size());
  }
}

void MpiTransport::library_sum(const View& values) {
  std::array<MPI_Request, 1> request{};
  MPI_Iallreduce(MPI_IN_PLACE, values.data, count_of(values), type_of(values), MPI_SUM, comm_.get(), request.data());
  wait(request);
}

void MpiTransport::wait(std::span<MPI_Request> requests) const {
  for (int done = 0; !given_up_;) {
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
    if (done != 0) return;
    if (patient_) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    } else {
      std::this_thread::yield();
    }
  }
  throw Error("A sum over the ranks was abandoned.");
}

}  // namespace whorl::dist::detail
