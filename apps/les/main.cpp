// whorl-les: simulates turbulence in a periodic box and writes or streams snapshots of it.
#include <whorl/apps/les/environment.h>
#include <whorl/apps/les/simulation.h>
#include <whorl/apps/les/snapshot_stream.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/core/standard_streams.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/support/progress_line.h>
#include <whorl/workflows/support/text.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

namespace whorl::les {
namespace {

constexpr int most_threads = 1024;

volatile std::sig_atomic_t interrupted = 0;

/// Lets the run unwind and remove its unfinished file. A second signal ends the process at once.
void interrupt(int signal) {
  interrupted = 1;
  std::signal(signal, SIG_DFL);
}

/// Shows how far the simulation has come, with its energy and dissipation.
class Progress {
 public:
  explicit Progress(double end_time) : end_time_(end_time) {}

  void after_step(Solver& solver) {
    ++steps_;
    const double seconds = clock_.seconds();
    const bool is_last = solver.time() >= end_time_;
    if (seconds - measured_ < 1 && !is_last) return;  // The budget costs a good part of a step.
    measured_ = seconds;
    const Budget budget = solver.budget();
    const double share = is_last ? 1 : solver.time() / end_time_;
    line_.note_status(
        fmt::format("{:3}%  t {:.2f} of {:g}  step {}  energy {:.4f}  dissipation {:.4f}  {} left",
                    static_cast<int>(100 * share), solver.time(), end_time_, steps_, budget.energy,
                    budget.viscous + budget.subgrid, workflows::format_duration(seconds * (1 / share - 1))),
        is_last);
  }

 private:
  double end_time_;
  workflows::ProgressLine line_;
  workflows::Stopwatch clock_;
  double measured_ = 0;
  Index steps_ = 0;
};

void add_flags(CLI::App& app, Settings& settings) {
  app.add_option("--out", settings.out, "The HDF5 file to write")->type_name("FILE");
  app.add_option("--out-size", settings.out_size,
                 "Write or send the flow on a coarser grid, with the modes that it can hold");
  app.add_option("--spectrum", settings.spectrum, "Also write the mean energy spectrum, as CSV")->type_name("FILE");
  app.add_flag("--overwrite", settings.overwrite, "Replace files that exist");
  app.add_option_function<double>(
      "--viscosity", [&](double value) { settings.viscosity = value; },
      "Kinematic viscosity. Default: 1e-4, or in a direct simulation one that the grid resolves");
  app.add_option_function<double>(
      "--power", [&](double value) { settings.power = value; },
      "Power put into the largest eddies; 0 lets the flow decay. Default: 0.1, or 0 for taylor-green");

  app.add_option("--energy", settings.energy, "Force all scales instead, so as to hold nearly this energy")
      ->excludes("--power");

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

void add_flags(CLI::App& app, StreamSettings& stream) {
  app.add_option("--stream", stream.address, "Send the snapshots to the tensor store at unix://PATH or HOST:PORT")
      ->type_name("ADDRESS");
  app.add_option("--tag", stream.tag, "What this run's keys in the store start with");
  app.add_option("--patience", stream.patience, "Seconds for which the store may be away");
}

Budget make_snapshots(const Settings& settings, const StreamSettings& streaming) {
  require(!settings.out.empty() || !streaming.address.empty(), "--out is required, or --stream. See whorl-les --help.");
  check(settings);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, interrupt);
  double time = 0;
  const auto end_if_interrupted = [&] {
    if (interrupted == 0) return;
    fail("Interrupted at t = {:.4g}.{}", time,
         settings.out.empty() ? "" : " " + settings.out.string() + " was not written.");
  };
  std::optional<SnapshotStream> stream;
  if (!streaming.address.empty()) stream.emplace(streaming, end_if_interrupted);

  std::optional<Progress> progress(std::in_place, settings.end_time());
  const Budget last = simulate(
      settings,
      [&](Solver& solver) {
        time = solver.time();
        end_if_interrupted();
        progress->after_step(solver);
      },
      [&](Index snapshot, const Velocity& velocity) {
        if (stream && !stream->has_ended()) stream->send(snapshot, settings.written_size(), velocity);
        return stream && !stream->has_ended();
      });
  progress.reset();  // ends its line
  if (!settings.out.empty())
    fmt::print(stderr, "Wrote {} snapshots of {}^3 points to {}.\n", settings.snapshots, settings.written_size(),
               settings.out.string());
  if (stream) fmt::print(stderr, "{}\n", stream->summary());
  return last;
}

/// Returns false if there was only help to print.
bool parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return false;
  } catch (const CLI::CallForVersion& version) {
    fmt::print("{}\n", version.what());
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
  app.footer(
      "Example:\n  whorl-les --out flow.h5 --size 48 --snapshots 100\n\n"
      "As an environment of whorl rl:\n  whorl-les PARAMETERS START-STATE --tag TAG");
  Settings settings;
  StreamSettings streaming;
  int threads = host::threads();
  add_flags(app, settings);
  add_flags(app, streaming);
  app.add_option("--threads", threads, "Does not change the result");
  app.set_version_flag("--version", "whorl-les " WHORL_VERSION);
  if (!parse(app, argc, argv)) return;
  require(threads >= 1 && threads <= most_threads, "--threads must be from 1 to {}, not {}.", most_threads, threads);
  host::set_threads(threads);

  const Budget last = make_snapshots(settings, streaming);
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
  whorl::guard_standard_streams();
  try {
    const whorl::io::OutputScope output_scope;
    whorl::les::run(argc, argv);
    whorl::flush_standard_output();
    return 0;
  } catch (const std::bad_alloc&) {
    std::fputs("whorl-les: Out of memory. Choose a smaller --size.\n", stderr);
    return 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "whorl-les: {}\n", error.what());
    return dynamic_cast<const whorl::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
