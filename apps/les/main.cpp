// whorl-les: simulates turbulence in a periodic box and writes snapshots of it.
#include <unistd.h>
#include <whorl/apps/les/environment.h>
#include <whorl/apps/les/simulation.h>
#include <whorl/core/check.h>
#include <whorl/core/host.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <csignal>
#include <cstdio>

namespace whorl::les {
namespace {

constexpr int most_threads = 1024;

volatile std::sig_atomic_t interrupted = 0;

/// Lets the run unwind and remove its unfinished file. A second signal ends it at once.
void interrupt(int signal) {
  interrupted = 1;
  std::signal(signal, SIG_DFL);
}

/// One line that is rewritten on a terminal, and a line every few seconds in a log.
class Progress {
 public:
  explicit Progress(double end_time) : end_time_(end_time) {}
  ~Progress() {
    if (on_terminal_ && last_shown_ > 0) std::fputc('\n', stderr);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void after_step(Solver& solver) {
    ++steps_;
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    if (seconds - last_shown_ < (on_terminal_ ? 0.5 : 10) && solver.time() < end_time_) return;
    last_shown_ = seconds;
    const Budget budget = solver.budget();
    fmt::print(stderr, "{}t {:.2f} of {:g}  step {}  energy {:.4f}  dissipation {:.4f}  {:.0f} s left{}",
               on_terminal_ ? "\r" : "", solver.time(), end_time_, steps_, budget.energy,
               budget.viscous + budget.subgrid, seconds * (end_time_ / solver.time() - 1),
               on_terminal_ ? "\033[K" : "\n");
  }

 private:
  double end_time_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double last_shown_ = 0;
  Index steps_ = 0;
};

void add_flags(CLI::App& app, Settings& settings) {
  app.add_option("--out", settings.out, "The HDF5 file to write")->required()->type_name("FILE");
  app.add_option("--out-size", settings.out_size, "Write the flow on a coarser grid, with the modes that it can hold");
  app.add_option("--spectrum", settings.spectrum, "Also write the mean energy spectrum, as CSV")->type_name("FILE");
  app.add_flag("--overwrite", settings.overwrite, "Replace the file if it exists");
  app.add_option_function<double>(
      "--viscosity", [&](double value) { settings.viscosity = value; },
      "Kinematic viscosity. Default: 1e-4, or in a direct simulation one that the grid resolves");
  app.add_option_function<double>(
      "--power", [&](double value) { settings.power = value; },
      "Power put into the largest eddies; 0 lets the flow decay. Default: 0.1, or 0 for taylor-green");

  app.add_option("--energy", settings.energy, "Force all scales instead, so as to hold nearly this energy")->excludes("--power");

  app.option_defaults()->always_capture_default();
  app.add_option("--smagorinsky", settings.smagorinsky, "The subgrid model's Cs; 0 makes a direct simulation");
  app.add_option("--size", settings.size, "Grid points along each axis, an even number");
  app.add_option("--initial", settings.initial, "The flow to start from: random or taylor-green");
  app.add_option("--seed", settings.seed, "Chooses the random flow");
  app.add_option("--spin-up", settings.spin_up, "The time of the first snapshot");
  app.add_option("--snapshots", settings.snapshots, "How many snapshots to write");
  app.add_option("--interval", settings.interval, "The time between snapshots");
  app.add_option("--cfl", settings.cfl, "Sets the time step; stable up to 0.8");
}

Budget simulate_with_progress(const Settings& settings) {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, interrupt);
  Progress progress(settings.end_time());
  return simulate(settings, [&](Solver& solver) {
    if (interrupted != 0) fail("Interrupted at t = {:.4g}. {} was not written.", solver.time(), settings.out.string());
    progress.after_step(solver);
  });
}

/// False if there was only help to print.
bool parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    fail<InputError>("{}. See whorl-les --help.", error.what());
  }
}

void run_as_environment(int argc, char** argv) {
  CLI::App app("Runs one episode of a flow whose Cs is set for each element.", "whorl-les");
  EpisodeRequest request;
  app.add_option("PARAMETERS", request.parameters, "A TOML file")->required();
  app.add_option("START-STATE", request.start, "FILE, or FILE:N for one of its samples")->required();
  CLI::Option_group* closure = app.add_option_group("Closure");
  closure->add_option("--tag", request.tag, "Take Cs from the store that SSDB names, under keys that start so");
  closure->add_option("--smagorinsky", request.smagorinsky, "Run alone, with this Cs")->check(CLI::Range(0.0, 1.0));
  closure->require_option(1);
  if (parse(app, argc, argv)) run_episode(request);
}

void run(int argc, char** argv) {
  if (argc > 1 && argv[1][0] != '-') {
    run_as_environment(argc, argv);
    return;
  }
  CLI::App app("Simulates turbulence in a periodic box of side 2 pi and writes snapshots of its velocity.",
               "whorl-les");
  app.footer("Example:\n  whorl-les --out flow.h5 --size 48 --snapshots 100");
  Settings settings;
  int threads = host::threads();
  add_flags(app, settings);
  app.add_option("--threads", threads, "Does not change the result");
  if (!parse(app, argc, argv)) return;
  require(threads >= 1 && threads <= most_threads, "--threads must be from 1 to {}, not {}.", most_threads, threads);
  host::set_threads(threads);

  const Budget last = simulate_with_progress(settings);
  fmt::print(stderr, "Wrote {} snapshots of {}^3 points to {}.\n", settings.snapshots, settings.size,
             settings.out.string());
  const double reached = resolution(settings.size, settings.physics().viscosity, last.viscous);
  if (settings.smagorinsky == 0 && reached < 1) {
    fmt::print(stderr,
               "Warning: the grid misses the smallest eddies (k_max eta = {:.2f}). Raise --size or --viscosity.\n",
               reached);
  }
}

}  // namespace
}  // namespace whorl::les

int main(int argc, char** argv) {
  try {
    whorl::les::run(argc, argv);
    return 0;
  } catch (const std::bad_alloc&) {
    std::fputs("whorl-les: Out of memory. Choose a smaller --size.\n", stderr);
    return 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "whorl-les: {}\n", error.what());
    return dynamic_cast<const whorl::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
