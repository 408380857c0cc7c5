#include <whorl/core/backend/host.h>
#include <whorl/core/memory/pool.h>
#include <whorl/core/standard_streams.h>
#include <whorl/dist/ranks/error_sync.h>
#include <whorl/dist/ranks/launcher.h>
#include <whorl/dist/ranks/mpi_handles.h>
#include <whorl/dist/ranks/watchdog.h>
#include <whorl/dist/ranks/world.h>

#include <algorithm>
#include <cstdlib>

namespace whorl::dist {
namespace {

using detail::Failure;

constexpr std::chrono::seconds time_to_agree{10};

int exit_status(const Failure& failure) { return failure.kind == Failure::Kind::input ? 2 : 1; }

}  // namespace

World::World() {
  reserve_standard_descriptors();
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0 && detail::has_mpi_launcher()) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    owns_mpi_ = true;
  }
  if (initialized != 0 || owns_mpi_) {
    Group::operator=(Group(std::make_shared<detail::GroupHandles>(detail::MpiComm::duplicate(MPI_COMM_WORLD))));
  }
  share_host();
  if (size() > 1 && detail::mpi_allows_threads())
    watchdog_ = std::make_unique<detail::Watchdog>(*this, default_deadline);
}

World::~World() {
  if (watchdog_) MPI_Barrier(handles().data.get());  // or a rank that finished early would count as dead
  watchdog_.reset();
  if (local_.count > 1) Pool::of(Device::cpu()).set_limit(earlier_limit_);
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
  host_ = neighbours.broadcast(rank());

  // Launchers bind each rank to cores of its own, or several ranks to one socket, or none at all.
  const std::vector<int> cores = host::allowed_cores();
  const auto sharers = std::ranges::count(neighbours.all_gather(std::vector{cores.front()}), cores.front());
  const auto share = std::min<Index>(std::ssize(cores) / sharers, host::core_quota() / local_.count);
  if (std::getenv("OMP_NUM_THREADS") == nullptr) host::set_threads(static_cast<int>(std::max<Index>(1, share)));

  Pool& pool = Pool::of(Device::cpu());
  earlier_limit_ = pool.limit();
  pool.set_limit(earlier_limit_ / local_.count);
}

Device World::choose_device(std::optional<DeviceKind> kind) const {
  if (kind == DeviceKind::cpu) return Device::cpu();
  const auto gpus = static_cast<int>(find_gpus().gpus.size());
  if (!kind && std::ranges::min(all_gather(std::vector{gpus})) == 0) return Device::cpu();
  Device device;
  agree([&] { device = Device::cuda(local_rank() % std::max(gpus, 1)); });
  return device;
}

double World::deadline() const { return watchdog_ ? watchdog_->deadline() : default_deadline; }

void World::set_deadline(double seconds) const {
  if (watchdog_) watchdog_->set_deadline(seconds);
}

std::function<void(const std::string&)> World::on_deadline(std::function<void(const std::string&)> on_abort) const {
  return watchdog_ ? watchdog_->set_on_abort(std::move(on_abort)) : nullptr;
}

void World::run_and_throw(const std::function<void()>& program) const {
  std::optional<Failure> failure = Failure::of([&] {
    detail::require_launched(size());
    program();
  });
  // Ranks that are still working learn of a failure at their next `agree`, and only then reach this loop.
  for (bool all_exiting = false; !all_exiting;) {
    const auto outcome =
        detail::sync_errors(*this, failure, true, failure ? std::optional(time_to_agree) : std::nullopt);
    if (outcome) {
      failure = outcome->failure;
      all_exiting = outcome->all_exiting;
    } else if (failure) {
      print_message("Error: {} (Rank {}.)", failure->message, rank());
      MPI_Abort(MPI_COMM_WORLD, exit_status(*failure));
    }
  }
  if (failure) failure->raise();
}

int World::run(const std::function<void()>& program) const {
  const std::optional<Failure> failure = Failure::of([&] { run_and_throw(program); });
  if (!failure) return 0;
  if (is_root()) print_message("Error: {}", failure->message);
  return exit_status(*failure);
}

}  // namespace whorl::dist
