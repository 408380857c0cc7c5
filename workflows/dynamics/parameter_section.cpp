#include <fmt/ranges.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/io/loading/timeline.h>
#include <whorl/io/select/subsample.h>
#include <whorl/workflows/dynamics/sections.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/runs/conditioned_run.h>
#include <whorl/workflows/runs/task.h>
#include <whorl/workflows/support/text.h>

namespace whorl::workflows {
namespace {

constexpr Index most_cases = 64;
constexpr Index most_case_leads = 20;

/// Successive samples that have the same parameters, with the model's errors on them.
struct Case {
  std::vector<double> parameters;
  std::array<double, 2> errors;  ///< The second is at the end of a rollout, if the model steps in time.
};

std::vector<Range> runs_of_equal(const io::detail::Conditions& conditions, Index samples) {
  std::vector<Range> runs;
  for (Index sample = 0; sample < samples; ++sample) {
    if (sample == 0 || conditions.normalized_parameters(sample) != conditions.normalized_parameters(sample - 1))
      runs.push_back({.first = sample});
    ++runs.back().count;
  }
  return runs;
}

std::vector<Case> cases_in(const Report& report, const io::Dataset& data, Index leads) {
  io::TaskSpec task = report.model.task();
  task.horizon = leads;
  const io::detail::Conditions conditions(data, task.conditioning);
  std::vector<Range> runs = runs_of_equal(conditions, data.size());
  std::erase_if(runs, [&](Range run) { return run.count < task.span(); });
  const Index count = std::min(std::ssize(runs), most_cases);
  const Index examples = std::clamp<Index>(most_cases / std::max<Index>(count * leads, 1), 2, 16);
  std::vector<Case> cases;
  for (Index i = 0; i < count; ++i) {
    Range run = runs[io::stratified_sample(std::ssize(runs), i, count)];
    if (task.target_is_input()) run.count = std::min(run.count, examples);
    if (task.examples_in(data.subset(run)) == 0) continue;
    const std::vector<nn::Evaluation> errors =
        task_of(report.model)
            .assess(report.model, data.subset(run), report.device, {}, {.leads = leads, .most_examples = examples})
            .front()
            .leads;
    Case& own = cases.emplace_back(Case{.errors = {errors.front().overall.vrmse, errors.back().overall.vrmse}});
    for (std::size_t p = 0; p < task.conditioning.parameters.size(); ++p)
      own.parameters.push_back(conditions.values_of(p)[run.first]);
  }
  return cases;
}

Chart::Line errors_against(std::size_t parameter, std::size_t error, std::span<const Case> cases, const char* name,
                           std::size_t colour) {
  std::map<double, io::Moments> by_value;
  for (const Case& own : cases) by_value[own.parameters[parameter]].merge({.count = 1, .mean = own.errors.at(error)});
  Chart::Line line{.name = name, .marked = true, .joined = false, .colour = colour};
  for (const auto& [value, errors] : by_value) {
    line.x.push_back(value);
    line.y.push_back(errors.mean);
  }
  return line;
}

}  // namespace

std::string parameter_section(const Report& report, const ReportSubject& subject) {
  const io::TaskSpec task = report.model.task();
  const std::vector<io::Parameter>& parameters = task.conditioning.parameters;
  if (parameters.empty()) return "";
  const io::Dataset& data = subject.data;
  const Index frames =
      task.steps_in_time() ? (io::detail::Timeline(data, 1).longest() - 1) / task.stride + 1 - task.history : 1;
  const Index leads = std::min(frames, most_case_leads);
  const std::vector<Case> cases = cases_in(report, data, leads);
  // Validation samples follow the training samples of the same data.
  const Index trained = subject.is_held_out && report.settings.samples.val_data.empty() ? data.range().first : 0;
  const std::vector<Case> known =
      trained > 0 ? cases_in(report, data.whole().subset({.count = trained}), leads) : std::vector<Case>();

  std::vector<Chart> charts;
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    for (std::size_t error = 0; error < (leads > 1 ? 2 : 1); ++error) {
      const std::string when = task.steps_in_time() ? " after " + count_of(error == 0 ? 1 : leads, "step") : "";
      Chart& chart = charts.emplace_back(
          Chart{.title = fmt::format("Error{} against {}", when, parameters[p].name),
                .x = {.label = parameters[p].name,
                      .logarithmic = parameters[p].lowest > 0 && parameters[p].highest > 30 * parameters[p].lowest},
                .y = {.label = "VRMSE"},
                .lines = {errors_against(p, error, cases, subject.is_held_out ? "held out" : "this data", 1)}});
      if (!known.empty()) chart.lines.push_back(errors_against(p, error, known, "trained on", 0));
      chart.lines.push_back({.name = "range in training",
                             .x = {parameters[p].trained.first, parameters[p].trained.second},
                             .y = {0, 0},
                             .colour = 6});
    }
  }
  const std::string warnings = fmt::to_string(fmt::join(beyond_training(task.conditioning, data), " "));
  if (cases.empty())
    return html::section("Error against the parameters", "The parameters change within each rollout. " + warnings, "");
  return html::section("Error against the parameters",
                       "Each point is from a few examples that have its value. " + warnings, html::in_a_grid(charts));
}

}  // namespace whorl::workflows
