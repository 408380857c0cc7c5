#include <fmt/ranges.h>
#include <unistd.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/launcher.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/bench/scale_report.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/options/step_options.h>

#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

namespace fs = std::filesystem;

struct Settings {
  Workload workload{.model = "ai4hpc", .shape = {4, 3, 248, 192}};
  io::Selection data;
  Machine machine{.precision = "auto", .only_times = true};
  StepSettings step;
  std::vector<Index> ranks;
  Index rounds = 5;
  std::string out = "scaling";
  bool gather = false;
  std::optional<double> latency;
  std::optional<double> bandwidth;
  bool overwrite = false;
  bool json = false;

  Usage usage() {
    OptionGroup work = workload.options();
    work.options.back().help = "Of each rank's batch in weak scaling, and of the whole batch in strong";
    return {.groups = {{"Study",
                        {sizes("ranks", "1,2,4", ranks,
                               "The counts to measure. Default: doubling up to all that there are"),
                         number("rounds", "N", rounds, Limits<Index>{1, 1000}, "In which the counts take turns"),
                         path("out", "FOLDER", out, "Gathers a file for each count, the table and the plot"),
                         toggle("gather", gather, "Measure nothing, and report on what other jobs have left there"),
                         number("latency", "MICROSECONDS", latency, Limits<double>{1e-3, 1e9},
                                "For the projection. Default: fitted"),
                         number("bandwidth", "GB_PER_S", bandwidth, Limits<double>{1e-6, 1e9}, "The same"),
                         toggle("overwrite", overwrite, "Measure counts again that are there"), json_option(json)}},
                       work,
                       data_options(data),
                       machine.options(),
                       step.options()},
            .example = "whorl scale --model ai4hpc --shape 4,3,248,192 --ranks 1,2 --out scaling"};
  }

  fs::path file_for(Index count) const { return fs::path(out) / fmt::format("ranks-{}.json", count); }
};

std::vector<ScalePoint> points_in(const fs::path& folder) {
  std::vector<ScalePoint> points;
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder, absent)) {
    if (file.filename().string().starts_with("ranks-") && file.extension() == ".json")
      points.push_back(ScalePoint::load(file));
  }
  std::ranges::sort(points, {}, &ScalePoint::ranks);
  return points;
}

void require_study(const std::vector<ScalePoint>& points, const std::string& study, const std::string& folder) {
  for (const ScalePoint& point : points) {
    require(point.study == study, "{} holds a point of another study, which cannot be compared:\n  {}\nand not\n  {}",
            folder, point.study, study);
  }
}

/// Becomes mpirun, on this same command.
[[noreturn]] void launch(const Invocation& invocation, Index ranks) {
  Words words{"mpirun", "-n", std::to_string(ranks), fs::read_symlink("/proc/self/exe"), "scale"};
  words.insert(words.end(), invocation.arguments.begin(), invocation.arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execvp(pointers[0], pointers.data());
  fail<InputError>("Cannot start mpirun. Start whorl scale on {} ranks with this machine's launcher.", ranks);
}

std::string describe_study(Settings& settings, const ScaleCase& study) {
  std::string text = fmt::format("{}{} on batches of {}, {}. Each rank: {}", study.workload.model,
                                 study.workload.ratio ? fmt::format(" at {}:1", *study.workload.ratio) : "",
                                 fmt::join(study.workload.shape, ","),
                                 study.data ? "read from " + app::describe(*study.data) : "already in memory",
                                 study.device.is_cuda() ? gpu_of(study.device).name + ", " + settings.machine.precision
                                                        : "CPU, " + count_of(host::threads(), "thread"));
  if (!study.workload.periodic.empty()) text += ", --periodic " + study.workload.periodic;
  for (const std::string& variant : settings.machine.variants) text += ", --variant " + variant;
  StepSettings usual;
  const OptionGroup given = settings.step.options();
  for (std::size_t i = 0; i < given.options.size(); ++i) {
    const Option& flag = given.options[i];
    if (flag.get() != usual.options().options[i].get())
      text += fmt::format(", --{} {}", flag.name, to_string(flag.get()));
  }
  return text + '.';
}

void measure(Settings& settings, const dist::World& world) {
  ScaleCase study{
      .workload = settings.workload, .options = settings.step.step_options(), .device = settings.machine.claim(world)};
  study.precision = settings.machine.chosen_precision();
  if (!settings.data.paths.empty()) study.data = open(settings.data, world);
  const std::string name = describe_study(settings, study);
  world.on_root([&] {
    require_study(points_in(settings.out), name, settings.out);
    for (const Index count : settings.ranks) {
      require(count <= world.size(), "--ranks {} is more than this job's {}.", count, world.size());
      require_free(settings.file_for(count), settings.overwrite, {});
    }
    make_out_folder(settings.out);
  });

  std::map<Index, std::vector<ScalePoint>> rounds;
  for (Index round = 1; round <= settings.rounds; ++round) {
    say(world, fmt::format("Round {} of {}, on {} ranks", round, settings.rounds, fmt::join(settings.ranks, ", ")));
    for (const Index count : settings.ranks) {
      const dist::Group group = world.split(world.rank() < count ? 0 : 1);
      world.agree(
          [&] {
            if (world.rank() >= count) return;
            with_memory_advice("Choose a smaller --shape.", [&] { rounds[count].push_back(study.measure(group)); });
          },
          dist::Group::Wait::asleep);
    }
  }
  world.on_root([&] {
    for (const auto& [count, measured] : rounds) {
      ScalePoint point = median_of(measured);
      point.study = name;
      point.save(settings.file_for(count));
    }
  });
}

void report(const Settings& settings) {
  ScaleReport report{.points = points_in(settings.out)};
  require(!report.points.empty(), "{} holds no measurements. Run whorl scale without --gather first.", settings.out);
  require_study(report.points, report.points.front().study, settings.out);
  report.link = Link::fit(report.points);
  if (!report.link && settings.latency && settings.bandwidth) report.link = Link();
  if (report.link && settings.latency) report.link->latency = 1e-6 * *settings.latency;
  if (report.link && settings.bandwidth) report.link->bandwidth = 1e9 * *settings.bandwidth;

  const fs::path plot = fs::path(settings.out) / "scaling.svg";
  io::write_atomically(fs::path(settings.out) / "scaling.txt", report.text());
  io::write_atomically(plot, report.svg());
  fmt::print("{}", settings.json ? to_text(report.json()) : report.text());
  say({}, fmt::format("The plot is {}.", plot.string()));
}

}  // namespace

void scale(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  Settings settings;
  if (!parse(invocation, settings.usage())) return;
  if (!settings.gather) {
    const bool is_launched = dist::detail::has_mpi_launcher();
    if (settings.ranks.empty()) {
      const bool uses_gpus = settings.machine.device != "cpu" && !find_gpus().gpus.empty();
      const Index here =
          uses_gpus ? std::ssize(find_gpus().gpus) : host::threads() / settings.machine.threads.value_or(1);
      const Index most = is_launched ? world.size() : std::max<Index>(here, 1);
      for (Index count = settings.step.split_domain; count < most; count *= 2) settings.ranks.push_back(count);
      settings.ranks.push_back(most);
    }
    if (const Index most = std::ranges::max(settings.ranks); !is_launched && most > 1) launch(invocation, most);
    measure(settings, world);
  }
  world.on_root([&] { report(settings); });
}

}  // namespace whorl::app
