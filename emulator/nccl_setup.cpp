#include <whorl/emulator/errors.h>
#include <whorl/emulator/nccl_setup.h>

#include <atomic>
#include <cstring>
#include <set>
#include <vector>

namespace whorl::emulator {
namespace {

struct Invitation {
  int host = 0;  ///< The world rank that collects the members.
  int tag = 0;   ///< Zero in an id that was never made.
};

struct Member {
  int world_rank = 0;
  int size = 0;
  int rank = 0;
  int gpu = 0;
};

int world_rank() {
  int initialized = 0;
  int rank = 0;
  MPI_Initialized(&initialized);
  if (initialized != 0) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

std::vector<Member> meet(const Invitation& invitation, const Member& self) {
  std::vector<Member> members(self.size, self);
  const auto bytes = static_cast<int>(members.size() * sizeof(Member));
  if (self.world_rank != invitation.host) {
    MPI_Send(&self, sizeof self, MPI_BYTE, invitation.host, invitation.tag, MPI_COMM_WORLD);
    MPI_Recv(members.data(), bytes, MPI_BYTE, invitation.host, invitation.tag + 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return members;
  }
  for (int guest = 1; guest < self.size; ++guest) {
    MPI_Recv(&members[guest], sizeof self, MPI_BYTE, MPI_ANY_SOURCE, invitation.tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  for (int guest = 1; guest < self.size; ++guest) {
    MPI_Send(members.data(), bytes, MPI_BYTE, members[guest].world_rank, invitation.tag + 1, MPI_COMM_WORLD);
  }
  return members;
}

/// Returns why these members cannot form a communicator, or null if they can.
const char* objection_to(const std::vector<Member>& members) {
  std::set<int> ranks;
  std::set<int> gpus;
  for (const Member& member : members) {
    if (member.size != std::ssize(members)) return "The ranks of an NCCL communicator disagree on its size.";
    if (!ranks.insert(member.rank).second) return "Two members of an NCCL communicator have the same rank.";
    if (!gpus.insert(member.gpu).second) return "Duplicate GPU: two ranks of an NCCL communicator are on the same one.";
  }
  return nullptr;
}

}  // namespace

ncclUniqueId make_unique_id() {
  static std::atomic<int> made = 0;
  // Each id gets three MPI tags, high in the range that every MPI offers, to keep clear of the program's own.
  const Invitation invitation{.host = world_rank(), .tag = 29000 + made++ % 1000 * 3};
  ncclUniqueId id{};
  std::memcpy(id.internal, &invitation, sizeof invitation);
  return id;
}

std::optional<MPI_Comm> join(const ncclUniqueId& id, int size, int rank, int gpu) {
  Invitation invitation;
  std::memcpy(static_cast<void*>(&invitation), id.internal, sizeof invitation);
  if (invitation.tag == 0) {
    explain("ncclCommInitRank was given an id that is not from ncclGetUniqueId.");
    return std::nullopt;
  }
  if (size == 1) return MPI_COMM_NULL;

  const auto members = meet(invitation, {.world_rank = world_rank(), .size = size, .rank = rank, .gpu = gpu});
  if (const char* objection = objection_to(members)) {
    explain(objection);
    return std::nullopt;
  }
  std::vector<int> world_ranks(size);
  for (const Member& member : members) world_ranks[member.rank] = member.world_rank;

  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm communicator = MPI_COMM_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, size, world_ranks.data(), &group);
  MPI_Comm_create_group(MPI_COMM_WORLD, group, invitation.tag + 2, &communicator);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  return communicator;
}

}  // namespace whorl::emulator
