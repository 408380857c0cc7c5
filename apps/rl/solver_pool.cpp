#include <unistd.h>
#include <whorl/apps/rl/solver_pool.h>
#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/launcher.h>

#include <algorithm>
#include <random>

namespace whorl::rl {

using workflows::Words;

namespace {

namespace fs = std::filesystem;

/// The seconds for which a solver's exit, a signal or a finished iteration may go unnoticed.
constexpr double longest_wait = 0.005;

/// Returns whether solvers must not inherit an environment variable. With OpenMP's affinity variables they would all
/// bind to the same core, and with an MPI launcher's they would take themselves for this process's rank.
bool is_withheld(const std::string& variable) {
  const auto starts = [&](const char* prefix) { return variable.starts_with(prefix); };
  return std::ranges::any_of(std::array{"OMP_PLACES=", "OMP_PROC_BIND=", "GOMP_CPU_AFFINITY="}, starts) ||
         (dist::detail::has_mpi_launcher() && std::ranges::any_of(std::array{"OMPI_", "PMIX_", "PMI_"}, starts) &&
          !starts("OMPI_ALLOW_"));
}

/// Returns the solvers' environment, which has the store's address and this program's folder first on the PATH.
Words environment_for(const std::string& address, const fs::path& programs) {
  const char* path = std::getenv("PATH");
  const Words own{"SSDB=" + address, "SR_DB_TYPE=Standalone",
                  fmt::format("PATH={}:{}", programs.string(), path != nullptr ? path : "/usr/bin:/bin")};
  Words variables = own;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    const std::string name = variable.substr(0, variable.find('=')) + '=';
    if (!is_withheld(variable) &&
        std::ranges::none_of(own, [&](const std::string& set) { return set.starts_with(name); }))
      variables.push_back(variable);
  }
  return variables;
}

}  // namespace

SolverPool::SolverPool(const Environment::Shared& shared, fs::path logs)
    : shared_(shared),
      logs_(std::move(logs)),
      command_(shared.settings.command),
      run_id_(fmt::format("{:08x}", std::random_device()())),
      slots_(shared.settings.environments.value_or(1)) {
  const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  // The shutdown signal must be one that this process does not catch, or it would be lost if sent just after the fork.
  launch_ = {.program = programs / "whorl-guard",
             .environment = environment_for(shared.store.address(), programs),
             .shutdown_signal = SIGUSR2};
  if (!fs::exists(launch_.program))
    fail("{} is missing. It is built with whorl, and belongs beside it.", launch_.program.string());
  fs::create_directories(logs_);
}

SolverPool::~SolverPool() {
  for (const auto& slot : slots_) {
    if (slot) slot->request_shutdown();  // so that they end side by side
  }
}

bool SolverPool::has_room() const { return std::ranges::any_of(slots_, std::logical_not()); }
bool SolverPool::is_idle() const { return std::ranges::all_of(slots_, std::logical_not()); }

void SolverPool::start(Episode episode, const Random& noise) {
  const auto slot = std::ranges::find_if(slots_, std::logical_not());
  const std::string number = std::to_string(slot - slots_.begin());
  const std::string tag =
      fmt::format("{}{:03}_{}_", episode.kind == Episode::Kind::training ? "train" : "eval", started_, run_id_);
  launch_.command = command_.filled(
      {{"parameters", shared_.settings.parameters}, {"start", episode.start}, {"tag", tag}, {"slot", number}});
  launch_.command.insert(launch_.command.begin(), "whorl-guard");
  launch_.log = logs_ / (number + ".log");
  *slot = std::make_unique<Environment>(shared_, std::move(episode), tag, launch_, noise.fork(started_++));
}

std::vector<EpisodeResult> SolverPool::serve(Actor& latest) {
  Words awaited;
  for (const auto& slot : slots_) {
    if (const auto key = slot ? slot->awaited_key() : std::nullopt) awaited.push_back(*key);
  }
  shared_.store.wait_for_any(awaited, longest_wait);

  std::vector<EpisodeResult> results;
  std::map<Actor*, std::vector<Environment*>> batches;
  for (auto& slot : slots_) {
    if (!slot) continue;
    if (std::optional<EpisodeResult> result = slot->poll()) results.push_back(std::move(*result));
    if (slot->is_gone()) {
      slot.reset();
    } else if (!slot->state().empty()) {
      const Episode& episode = slot->episode();
      episode.kind == Episode::Kind::constant
          ? slot->act({})
          : batches[episode.actor ? episode.actor.get() : &latest].push_back(slot.get());
    }
  }
  for (const auto& [actor, ready] : batches) act(*actor, ready);
  return results;
}

void SolverPool::act(Actor& actor, const std::vector<Environment*>& ready) const {
  const NoGradient no_gradient;
  const Mesh& mesh = shared_.settings.mesh;
  const Tensor states = Tensor::empty(mesh.shape_of(std::ssize(ready)));
  float* next = states.data();
  for (const Environment* environment : ready) next = std::copy_n(environment->state().data(), mesh.state_size(), next);
  const std::vector<float> means = actor(states).values();
  if (!are_within(means, 1))
    fail("The policy has diverged: its actions are not numbers. Lower --lr, and use --overwrite.");
  for (std::size_t i = 0; i < ready.size(); ++i)
    ready[i]->act(std::span(means).subspan(i * mesh.elements, mesh.elements));
}

}  // namespace whorl::rl
