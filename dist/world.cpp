#include <fmt/core.h>
#include <whorl/core/host.h>
#include <whorl/core/pool.h>
#include <whorl/dist/mpi_handles.h>
#include <whorl/dist/vote.h>
#include <whorl/dist/world.h>

#include <algorithm>
#include <cstdlib>

namespace whorl::dist {
namespace {

using detail::Failure;

constexpr std::chrono::seconds time_to_agree{10};

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

/// Without a launcher MPI is left alone: starting it takes a second, and fails on some login nodes.
bool has_launcher() { return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}, is_set); }

int exit_status(const Failure& failure) { return failure.kind == Failure::Kind::input ? 2 : 1; }

}  // namespace

World::World() {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0 && has_launcher()) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    owns_mpi_ = true;
  }
  if (initialized != 0 || owns_mpi_) {
    Group::operator=(Group(std::make_shared<detail::GroupHandles>(detail::MpiComm::duplicate(MPI_COMM_WORLD))));
  }
  share_host();
}

World::~World() {
  handles_.reset();
  if (owns_mpi_) MPI_Finalize();
}

void World::share_host() {
  Group neighbours;
  if (size() > 1) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split_type(handles().data.get(), MPI_COMM_TYPE_SHARED, rank(), MPI_INFO_NULL, &comm);
    neighbours = Group(std::make_shared<detail::GroupHandles>(comm));
  }
  local_ = neighbours.shard();

  // Launchers bind each rank to cores of its own, or several ranks to one socket, or none at all.
  const std::vector<int> cores = host::allowed_cores();
  const auto sharers = std::ranges::count(neighbours.all_gather(std::vector{cores.front()}), cores.front());
  const auto share = std::min<Index>(std::ssize(cores) / sharers, host::core_quota() / local_.count);
  if (!is_set("OMP_NUM_THREADS")) host::set_threads(static_cast<int>(std::max<Index>(1, share)));

  Pool& pool = Pool::of(Device::cpu());
  pool.set_limit(pool.limit() / local_.count);
}

Device World::choose_device(std::optional<DeviceKind> kind) const {
  if (kind == DeviceKind::cpu) return Device::cpu();
  const auto gpus = static_cast<int>(find_gpus().gpus.size());
  if (!kind && std::ranges::min(all_gather(std::vector{gpus})) == 0) return Device::cpu();
  Device device;
  agree([&] { device = Device::cuda(local_rank() % std::max(gpus, 1)); });
  return device;
}

int World::run(const std::function<void()>& program) const {
  std::optional<Failure> failure = Failure::of(program);
  // Ranks that are still at work learn of a failure at their next `agree`, and only then come here.
  for (bool all_leaving = false; !all_leaving;) {
    const auto outcome = detail::vote(*this, failure, true, failure ? std::optional(time_to_agree) : std::nullopt);
    if (outcome) {
      failure = outcome->failure;
      all_leaving = outcome->all_leaving;
    } else if (failure) {
      fmt::print(stderr, "Error: {} (Rank {}.)\n", failure->message, rank());
      MPI_Abort(MPI_COMM_WORLD, exit_status(*failure));
    }
  }
  if (!failure) return 0;
  if (is_root()) fmt::print(stderr, "Error: {}\n", failure->message);
  return exit_status(*failure);
}

}  // namespace whorl::dist
