#include <whorl/core/check.h>
#include <whorl/dist/ranks/error_sync.h>
#include <whorl/dist/ranks/heartbeat.h>
#include <whorl/dist/ranks/mpi_handles.h>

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

std::optional<Outcome> sync_errors(const Group& group, const std::optional<Failure>& mine, bool exiting,
                                   std::optional<std::chrono::seconds> deadline) {
  if (group.size() == 1) return Outcome{.failure = mine, .all_exiting = exiting};

  const Waiting waiting;
  // This is static because MPI still holds the buffer if the deadline passes.
  static thread_local std::array<int, 3> status;
  status = {mine ? group.rank() : group.size(), mine ? 1 : 0, exiting ? 1 : 0};
  MPI_Comm comm = group.handles().errors.get();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, status.data(), status.size(), MPI_INT, MPI_MIN, comm, &request);
  if (deadline && !wait_until(request, std::chrono::steady_clock::now() + *deadline)) return std::nullopt;
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  const auto [first_failed, all_failed, all_exiting] = status;
  Outcome outcome{.all_exiting = all_exiting != 0};
  if (first_failed < group.size()) {
    outcome.failure = broadcast(mine.value_or(Failure{}), first_failed, comm);
    if (all_failed == 0 && first_failed > 0) outcome.failure->message += fmt::format(" (Rank {}.)", first_failed);
  }
  return outcome;
}

}  // namespace whorl::dist::detail
