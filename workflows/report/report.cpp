#include <whorl/core/check.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/archive/model_input.h>
#include <whorl/workflows/data/check_options.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/infer/frame_times.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/rl_run.h>
#include <whorl/workflows/report/usages.h>
#include <whorl/workflows/runs/run_identity.h>
#include <whorl/workflows/runs/training_files.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/support/text.h>

namespace whorl::workflows {
namespace {

/// Returns the options that a run recorded in its config.toml.
TrainOptions recorded_options(const RunFolder& folder) {
  require(std::filesystem::is_regular_file(folder.config()), "{} is not the folder of a run: it has no config.toml.",
          folder.path().string());
  return read_train_options(std::filesystem::absolute(folder.config()));
}

/// Opens the run's own data again, and refuses it if it has changed since the checkpoint with the metadata `run`.
Split run_data(const TrainPlan& settings, const RunFolder& folder, const Metadata& run) {
  require(!settings.online.enabled, "{} was trained online, and has kept no training samples. {} {}.",
          folder.path().string(), std::filesystem::exists(folder.marks()) ? "Give" : "Finish the run, and then give",
          "data"_option);
  Split data = split_data(settings, open_training_data(settings, {}), {});
  require(!run.contains("data_fingerprint") || data.training.has_fingerprint(run.at("data_fingerprint")),
          "{} no longer holds the data that the run was trained on.", to_string(settings.data.paths));
  return data;
}

}  // namespace

void save_figures(const FigureFiles& figures, const ReportOptions& options, const Context& context) {
  const auto count = static_cast<Index>(figures.write(options.figures, options.overwrite));
  context.say(fmt::format("Saved {} in {}.", count_of(count, "figure"), options.figures));
  if (const Index others = figures_in(options.figures) - count; others > 0)
    context.say(
        fmt::format("Warning: that folder also has {} that this report did not make.", count_of(others, "SVG file")));
}

Usage usage_of(ReportOptions& options) {
  OptionGroup reading = data_options(options.data);
  reading.options.push_back(applied_periodic_option(options.periodic));
  reading.options.push_back(time_step_option(options.time_step));
  return {
      .operands = {path(
          "RUN", "", options.run,
          fmt::format("The folder of a run. Without {}, the report is on its validation data", "data"_option))},
      .groups = {reading,
                 options.machine.options(),
                 {"Output",
                  {path("out", "FILE.html", options.out, "Default: RUN/report.html, which is replaced"),
                   path("figures", "FOLDER", options.figures, "Also save each figure as SVG, with its numbers as CSV"),
                   toggle("overwrite", options.overwrite,
                          fmt::format("Replace {} and the figures if they exist", "out"_option))}}}};
}

ReportResult report(const Context& context, const ReportOptions& options) {
  const WorkListener listener = context.listen();
  const io::OutputScope output_scope;
  check_options(options);
  const dist::World& world = context.world;
  const io::Selection& selection = options.data;
  require(!selection.paths.empty() ||
              selection == io::Selection{.vectors = selection.vectors, .coordinates = selection.coordinates},
          "The options that say how data is read need {}.", "data"_option);
  require(!selection.paths.empty() || !options.time_step, "{} needs {}.", "time-step"_option, "data"_option);

  Machine machine = options.machine;
  const MachineScope scope(world, machine);
  const Device device = machine.claim(world);
  const RunFolder folder(options.run);
  const std::optional<nn::Checkpoint> latest = nn::latest_checkpoint(options.run, world);
  const Metadata run = latest ? latest->contents.metadata : Metadata();
  require(!is_closure_run(run), "{} is a run of whorl rl, on which only the command whorl report can report.",
          options.run);
  nn::TrainedModel model = load_model(options.run, device, machine.chosen_precision(), world);
  model.application.periodic = options.periodic;
  TrainPlan settings(world.agree_on([&] { return recorded_options(folder); }));
  settings.divides_snapshots = divides_snapshots(run);
  settings.data.joining = joining_of(run);
  if (!selection.vectors.empty()) settings.data.vectors = selection.vectors;
  if (!selection.coordinates.empty()) settings.data.coordinates = selection.coordinates;

  const std::string file = options.out.empty() ? folder.report().string() : options.out;
  ReportSummary summary;
  bool is_held_out = false;
  world.on_root([&] {
    require(options.overwrite || figures_in(options.figures) == 0,
            "{} holds figures already. Name another folder, or replace them with {}.", options.figures,
            "overwrite"_option);
    const Report report{.folder = folder, .settings = settings, .model = model, .device = device};
    report.learn_from([&] { return run_data(settings, folder, run); });
    const ReportSubject subject = selection.paths.empty()
                                      ? report.own_subject(run_data(settings, folder, run))
                                      : report.other_subject(open_as_trained(model, selection, {}, context));
    if (!selection.paths.empty())
      require_time_step(model, subject.data, time_step_of(model, folder.model(), subject.data, options.time_step));
    require_free(file, /*overwrite=*/true, {folder.metrics(), folder.config()});
    require_free(options.out, options.overwrite, files_read(options.run, subject.data));
    std::optional<FigureFiles> figures;
    if (!options.figures.empty()) figures.emplace();
    summary = report.write_and_summarise(subject, file);
    is_held_out = subject.is_held_out;
    context.say(summary.message);
    if (figures) save_figures(*figures, options, context);
    if (const std::string unfinished = folder.read_status().describe_unfinished(); !unfinished.empty())
      context.say(unfinished);
  });
  return {.file = file,
          .is_held_out = world.broadcast(is_held_out),
          .vrmse = world.broadcast(summary.vrmse),
          .baseline_vrmse = world.broadcast(summary.baseline_vrmse),
          .verdict = world.broadcast(summary.verdict)};
}

}  // namespace whorl::workflows
