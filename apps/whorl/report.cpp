#include <whorl/apps/rl/report.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/check.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/workflows/report/usages.h>
#include <whorl/workflows/support/output_paths.h>

namespace whorl::app {
namespace {

void report_on_closure(const Context& context, const ReportOptions& options, const Metadata& run) {
  const io::Selection& data = options.data;
  require(data == io::Selection{.vectors = data.vectors, .coordinates = data.coordinates},
          "{} is a run of whorl rl, whose report takes no --data.", options.run);
  const RunFolder folder(options.run);
  require_free(options.out, options.overwrite, {folder.metrics(), folder.config(), folder.model()});
  const rl::MetricsLog metrics(folder.metrics(), std::stoll(run.at("step")));
  const std::string file = options.out.empty() ? folder.report().string() : options.out;
  const workflows::FigureFiles figures;
  rl::write_closure_report(folder, metrics, run, file);
  context.say(fmt::format("{} See {}.", metrics.verdict(), file));
  if (!options.figures.empty()) save_figures(figures, options, context);
}

}  // namespace

void report(const Invocation& invocation) {
  const io::OutputScope output_scope;
  ReportOptions options;
  if (!parse(invocation, usage_of(options), "whorl report run --data held-out.h5")) return;
  const Context context = invocation.context();
  if (const auto latest = nn::latest_checkpoint(options.run, context.world);
      latest && is_closure_run(latest->contents.metadata)) {
    context.world.on_root([&] { report_on_closure(context, options, latest->contents.metadata); });
    return;
  }
  workflows::report(context, options);
}

}  // namespace whorl::app
