#include <whorl/apps/rl/report.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/workflows/archive/model_use.h>
#include <whorl/workflows/data/data.h>
#include <whorl/workflows/report/report.h>
#include <whorl/workflows/support/output.h>

namespace whorl::app {
namespace {

Split run_data(const TrainSettings& settings, const RunFolder& folder) {
  require(!settings.online.enabled, "{} was trained online, and has kept no samples. {}", folder.path().string(),
          std::filesystem::exists(folder.marks()) ? "Give --data." : "Finish the run, and then give --data.");
  const std::optional<nn::Checkpoint> latest = nn::latest_checkpoint(folder.path(), {});
  const Metadata run = latest ? latest->contents.metadata : Metadata();
  Split data = split_data(settings, open(settings.data, {}), {});
  require(!run.contains("data_fingerprint") || data.training.fingerprint() == run.at("data_fingerprint"),
          "{} no longer holds the data that the run was trained on.", to_string(settings.data.paths));
  return data;
}

void report_on_closure(const RunFolder& folder, const Metadata& run, const std::string& out, bool overwrite) {
  require_free(out, overwrite, {folder.metrics(), folder.config(), folder.model()});
  const rl::MetricsLog journal(folder.metrics(), std::stoll(run.at("step")));
  const std::string file = out.empty() ? folder.report().string() : out;
  rl::write_closure_report(folder, journal, run, file);
  say({}, fmt::format("{} See {}.", journal.verdict(), file));
}

}  // namespace

void report(const Invocation& invocation) {
  const dist::World& world = invocation.world;
  std::string run;
  io::Selection selection;
  std::string periodic;
  Machine machine;
  std::string out;
  bool overwrite = false;
  OptionGroup reading = data_options(selection);
  reading.options.push_back(periodic_option(periodic));
  const Usage usage{
      .operands = {path("RUN", "", run, "The folder of a run. Without --data, the report is on its validation data")},
      .groups = {reading,
                 machine.options(),
                 {"Output",
                  {path("out", "FILE.html", out, "Default: RUN/report.html, which is replaced"),
                   toggle("overwrite", overwrite, "Replace --out if it exists")}}},
      .example = "whorl report run --data held-out.h5"};
  if (!parse(invocation, usage)) return;
  require(!selection.paths.empty() ||
              selection == io::Selection{.vectors = selection.vectors, .coordinates = selection.coordinates},
          "The flags that say how data is read need --data.");

  const Device device = machine.claim(world);
  const RunFolder folder(run);
  const std::optional<nn::Checkpoint> latest = nn::latest_checkpoint(run, world);
  if (latest && rl::is_closure_run(latest->contents.metadata)) {
    require(selection.paths.empty(), "{} is a run of whorl rl, whose report takes no --data.", run);
    world.on_root([&] { report_on_closure(folder, latest->contents.metadata, out, overwrite); });
    return;
  }
  const nn::TrainedModel model = load_model(run, device, machine.chosen_precision(), world);
  require(std::filesystem::is_regular_file(folder.config()), "{} is not the folder of a run: it has no config.toml.",
          run);
  TrainSettings settings;
  parse({.world = world, .command = invocation.command, .arguments = {std::filesystem::absolute(folder.config())}},
        settings.usage());
  if (!selection.vectors.empty()) settings.data.vectors = selection.vectors;
  if (!selection.coordinates.empty()) settings.data.coordinates = selection.coordinates;

  world.on_root([&] {
    const Report report{.folder = folder, .settings = settings, .model = model, .device = device};
    report.learn_from([&] { return run_data(settings, folder).training; });
    Subject subject = selection.paths.empty() ? report.own_subject(run_data(settings, folder))
                                              : report.other_subject(open_for(model, selection, {}));
    subject.periodic = periodic;
    require_free(out, /*overwrite=*/true, {folder.metrics(), folder.config()});
    require_free(out, overwrite, files_read(run, subject.data));
    say(world, report.write(subject, out.empty() ? folder.report().string() : out));
  });
}

}  // namespace whorl::app
