#include <whorl/core/check.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/dist/ranks/mpi_handles.h>
#include <whorl/dist/ranks/vote.h>

#include <array>
#include <thread>

namespace whorl::dist::detail {
namespace {

bool wait_until(MPI_Request& request, std::chrono::steady_clock::time_point deadline) {
  for (int done = 0; std::chrono::steady_clock::now() < deadline;) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

Failure broadcast(Failure failure, int from, MPI_Comm comm) {
  std::array header{static_cast<int>(failure.kind), static_cast<int>(failure.message.size())};
  MPI_Bcast(header.data(), header.size(), MPI_INT, from, comm);
  failure.kind = static_cast<Failure::Kind>(header[0]);
  failure.message.resize(header[1]);
  MPI_Bcast(failure.message.data(), header[1], MPI_CHAR, from, comm);
  return failure;
}

}  // namespace

std::optional<Failure> Failure::of(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const InputError& error) {
    return Failure{.kind = Kind::input, .message = error.what()};
  } catch (const OutOfMemory& error) {
    return Failure{.kind = Kind::out_of_memory, .message = error.what()};
  } catch (const std::bad_alloc&) {
    return Failure{.kind = Kind::out_of_memory, .message = "Out of memory on the host."};
  } catch (const std::exception& error) {
    return Failure{.kind = Kind::other, .message = error.what()};
  }
}

void Failure::raise() const {
  if (kind == Kind::input) throw InputError(message);
  if (kind == Kind::out_of_memory) throw OutOfMemory(message);
  throw Error(message);
}

std::optional<Outcome> vote(const Group& group, const std::optional<Failure>& mine, bool leaving,
                            std::optional<std::chrono::seconds> deadline) {
  if (group.size() == 1) return Outcome{.failure = mine, .all_leaving = leaving};

  const Waiting waiting;
  // Static, because MPI keeps hold of it when the deadline passes.
  static thread_local std::array<int, 3> ballot;
  ballot = {mine ? group.rank() : group.size(), mine ? 1 : 0, leaving ? 1 : 0};
  MPI_Comm comm = group.handles().votes.get();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, ballot.data(), ballot.size(), MPI_INT, MPI_MIN, comm, &request);
  if (deadline && !wait_until(request, std::chrono::steady_clock::now() + *deadline)) return std::nullopt;
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  const auto [first_failed, all_failed, all_leaving] = ballot;
  Outcome outcome{.all_leaving = all_leaving != 0};
  if (first_failed < group.size()) {
    outcome.failure = broadcast(mine.value_or(Failure{}), first_failed, comm);
    if (all_failed == 0 && first_failed > 0) outcome.failure->message += fmt::format(" (Rank {}.)", first_failed);
  }
  return outcome;
}

}  // namespace whorl::dist::detail
