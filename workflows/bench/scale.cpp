#include <fmt/ranges.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/bench/scale.h>
#include <whorl/workflows/bench/scale_report.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

namespace fs = std::filesystem;

fs::path point_file(const std::string& folder, Index ranks) {
  return fs::path(folder) / fmt::format("ranks-{}.json", ranks);
}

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

/// Returns the text that identifies a study. Files store it, so its spelling of the options is part of their format.
std::string study_name(ScaleOptions& options, const ScaleCase& study) {
  std::string text = fmt::format("{}{} on batches of {}, {}. Each rank: {}", study.workload.model,
                                 study.workload.ratio ? fmt::format(" at {}:1", *study.workload.ratio) : "",
                                 fmt::join(study.workload.shape, ","),
                                 study.data ? "read from " + describe(*study.data) : "already in memory",
                                 study.device.is_cuda() ? gpu_of(study.device).name + ", " + options.machine.precision
                                                        : "CPU, " + count_of(host::threads(), "thread"));
  if (!study.workload.periodic.empty()) text += ", --periodic " + study.workload.periodic;
  for (const std::string& variant : options.machine.variants) text += ", --variant " + variant;
  StepSettings usual;
  const OptionGroup given = options.step.options();
  for (std::size_t i = 0; i < given.options.size(); ++i) {
    const Option& flag = given.options[i];
    if (flag.get() != usual.options().options[i].get())
      text += fmt::format(", --{} {}", flag.name, to_string(flag.get()));
  }
  return text + '.';
}

/// Returns counts of ranks that double from the smallest that can take a step, and end with `most`.
std::vector<Index> doubling_ranks(const ScaleOptions& options, Index most) {
  std::vector<Index> counts;
  for (Index count = options.step.split_domain; count < most; count *= 2) counts.push_back(count);
  counts.push_back(most);
  return counts;
}

void measure_points(ScaleOptions options, const Context& context) {
  const dist::World& world = context.world;
  if (options.ranks.empty()) options.ranks = doubling_ranks(options, world.size());
  const io::OutputScope output_scope;
  const MachineScope scope(world, options.machine);
  ScaleCase study{
      .workload = options.workload, .options = options.step.step_options(), .device = options.machine.claim(world)};
  study.precision = options.machine.chosen_precision();
  if (!options.data.paths.empty()) study.data = open(options.data, world);
  const std::string name = study_name(options, study);
  world.on_root([&] {
    require_study(points_in(options.out), name, options.out);
    for (const Index count : options.ranks) {
      require(count <= world.size(), "{} {} is more than this job's {}.", "ranks"_option, count, world.size());
      require_free(point_file(options.out, count), options.overwrite, {});
    }
    make_out_folder(options.out);
  });

  std::map<Index, std::vector<ScalePoint>> rounds;
  ProgressMeter meter("Timing", options.rounds * std::ssize(options.ranks));
  for (Index round = 1; round <= options.rounds; ++round) {
    context.say(fmt::format("Round {} of {}. Ranks: {}", round, options.rounds, fmt::join(options.ranks, ", ")));
    for (const Index count : options.ranks) {
      const dist::Group group = world.split(world.rank() < count ? 0 : 1);
      world.agree(
          [&] {
            if (world.rank() >= count) return;
            with_memory_advice(fmt::format("Choose a smaller {}.", "shape"_option),
                               [&] { rounds[count].push_back(study.measure(group)); });
          },
          dist::Group::Wait::asleep);
      meter.advance();
    }
  }
  world.on_root([&] {
    for (const auto& [count, measured] : rounds) {
      ScalePoint point = median_of(measured);
      point.study = name;
      point.save(point_file(options.out, count));
    }
  });
}

Printout write_scaling_report(const ScaleOptions& options, const Context& context) {
  ScaleReport report{.points = points_in(options.out)};
  require(!report.points.empty(), "{} holds no measurements. Run whorl scale without {} first.", options.out,
          "gather"_option);
  require_study(report.points, report.points.front().study, options.out);
  report.link = Link::fit(report.points);
  if (!report.link && options.latency && options.bandwidth) report.link = Link();
  if (report.link && options.latency) report.link->latency = 1e-6 * *options.latency;
  if (report.link && options.bandwidth) report.link->bandwidth = 1e9 * *options.bandwidth;

  const fs::path plot = fs::path(options.out) / "scaling.svg";
  io::write_atomically(fs::path(options.out) / "scaling.txt", report.text());
  io::write_atomically(plot, report.svg());
  context.say(fmt::format("The plot is {}.", plot.string()));
  return {.text = report.text(), .json = to_text(report.json())};
}

}  // namespace

Usage usage_of(ScaleOptions& options) {
  OptionGroup work = options.workload.options();
  work.options.back().help = "Of each rank's batch in weak scaling, and of the whole batch in strong";
  return {
      .groups = {
          {"Study",
           {sizes("ranks", "1,2,4", options.ranks, "The counts to measure. Default: doubling up to all that there are"),
            number("rounds", "N", options.rounds, Limits<Index>{1, 1000}, "In which the counts take turns"),
            path("out", "FOLDER", options.out, "Gathers a file for each count, the table and the plot"),
            toggle("gather", options.gather, "Measure nothing, and report on what other jobs have left there"),
            number("latency", "MICROSECONDS", options.latency, Limits<double>{1e-3, 1e9},
                   "For the projection. Default: fitted"),
            number("bandwidth", "GB_PER_S", options.bandwidth, Limits<double>{1e-6, 1e9}, "The same"),
            toggle("overwrite", options.overwrite, "Measure counts again that are there")}},
          work,
          data_options(options.data),
          options.machine.options(),
          options.step.options()}};
}

Printout scale(const Context& context, const ScaleOptions& options) {
  const WorkListener listener = context.listen();
  check_options(options);
  const dist::World& world = context.world;
  require(!options.out.empty(), "{} is required.", "out"_option);
  if (!options.gather) measure_points(options, context);
  Printout printout;
  world.on_root([&] { printout = write_scaling_report(options, context); });
  return printout;
}

}  // namespace whorl::workflows
