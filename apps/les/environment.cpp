#include <whorl/apps/les/environment.h>
#include <whorl/apps/les/episode.h>
#include <whorl/apps/les/spectrum.h>
#include <whorl/apps/les/store_client.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/workflows/support/progress_line.h>

#include <chrono>
#include <cmath>
#include <cstdlib>

namespace whorl::les {
namespace {

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Returns the seconds spent solving. The rest go to the exchange.
double run_coupled(Episode& episode, const Parameters& parameters, StoreClient& store, const std::string& tag) {
  const Index n = parameters.points;
  const auto queue_state = [&] {
    store.queue_put(tag + "state", io::WireTensor::of(episode.state(), {3, n, n, n, parameters.elements}));
  };
  double solving = 0;
  queue_state();
  while (!episode.is_over()) {
    store.flush();
    solving += seconds_of([&] { episode.solver().prepare_step(); });  // while the trainer decides
    store.wait_for(tag + "actions");
    const std::vector<double> constants = store.get(tag + "actions").doubles();
    store.queue_erase(tag + "actions");
    solving += seconds_of([&] { episode.advance(constants); });

    queue_state();
    const std::vector<double> spectrum = spectrum_of(episode.solver(), Convention::flexi);
    store.queue_put(tag + "Ekin", io::WireTensor::of(spectrum, {std::ssize(spectrum)}));
    store.queue_put(tag + "step_type", io::WireTensor::of(std::array{episode.is_over() ? -1 : 1}, {1}));
  }
  store.wait_for_replies();
  return solving;
}

}  // namespace

void run_episode(const EpisodeRequest& request) {
  const Parameters parameters = Parameters::read(request.parameters);
  host::set_threads(static_cast<int>(parameters.threads));
  Episode episode(parameters, read_start_state(request.start, parameters.size));

  double solving = 0;
  double total = 0;
  if (request.tag) {
    const char* address = std::getenv("SSDB");
    require(address != nullptr, "--tag needs the store's address in SSDB, which whorl rl sets.");
    StoreClient store(address);
    total = seconds_of([&] { solving = run_coupled(episode, parameters, store, *request.tag); });
  } else {
    const workflows::ProgressLine sign_of_life;
    total = solving = seconds_of([&] {
      while (!episode.is_over()) episode.advance(std::vector(parameters.elements, request.smagorinsky));
    });
  }
  const Index stages = episode.solver().stages_taken();
  // Under whorl rl this is only a remark in a log, and the episode must not fail for it.
  fmt::print(
      request.tag ? stderr : stdout,
      "{} stages in {:.4f} s, of which {:.4f} s went to the exchange: {:.2f} ns for each grid point and stage.\n",
      stages, total, total - solving, 1e9 * solving / static_cast<double>(stages) / std::pow(parameters.size, 3));
}

}  // namespace whorl::les
