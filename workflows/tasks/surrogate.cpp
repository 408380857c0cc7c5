#include <fmt/format.h>
#include <whorl/io/support/escaped.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/report/surrogate_errors.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/tasks/surrogate.h>

#include <cmath>

namespace whorl::workflows {

Words Surrogate::introduce(const io::TaskSpec& spec, const io::Dataset& /*training*/) const {
  return {"Task:    " + describe_output(spec)};
}

Scores Surrogate::score_examples(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                                 const dist::Group& group, const Sampling& sampling) const {
  const io::TaskSpec& spec = model.network->architecture().task;
  Json json{{"task", traits.name}};
  for (const nn::Method& method : assess(model, data, device, group, {.most_examples = sampling.most_examples})) {
    const Json errors = errors_json(method.leads.front(), spec.has_numeric_targets() ? spec.targets : data.channels());
    (method.name == "model" ? json : json[method.name]).update(errors);
  }
  return {std::move(json)};
}

Scores Surrogate::score(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                        const EvaluateOptions& options) const {
  return score_examples(model, data, device, group, {.leads = options.rollout});
}

std::string Surrogate::tabulate(const Scores& scores, const io::TaskSpec& spec, const io::Dataset& data) const {
  std::string text = fmt::format("{}: {}\n\n{}", describe(data), describe_output(spec), scores.table());
  for (const std::string& name : baselines_of(scores.json)) text += scores.row(name);
  return text + further_tables(scores) + fmt::format("\n{}\n", surrogate_verdict(scores.json));
}

ReportBody Surrogate::report_on(const Report& report, const ReportSubject& subject) const {
  constexpr Index ample_cells = Index{1} << 21;
  const nn::Architecture& architecture = report.model.network->architecture();
  const io::Dataset& data = subject.data;
  const Scores scores =
      score_examples(report.model, data, report.device, {},
                     {.most_examples = std::clamp<Index>(ample_cells / volume(data.extent(0)), 1, 500)});
  const Json& json = scores.json;
  Json methods{{"model", json}};
  ReportSummary summary{.verdict = surrogate_verdict(json), .vrmse = json["vrmse"], .baseline_vrmse = NAN};
  for (const std::string& name : baselines_of(json)) {
    methods[name] = json[name];
    summary.baseline_vrmse = std::fmin(summary.baseline_vrmse, json[name]["vrmse"].get<double>());
  }
  const std::string origin =
      fmt::format("The model is {}, and gives {}. The errors come from {} in {}.", architecture.model,
                  describe_output(architecture.task), count_of(json["samples"], "example"), describe(data));
  return {.summary = summary,
          .html = html::remark(beats_baselines(json), summary.verdict) +
                  html::remark(subject.is_held_out, subject.origin) + "<p>" + io::escaped(origin) + "</p>\n" +
                  sections(report, subject, scores, methods)};
}

std::string Surrogate::field_sections(const Report& report, const ReportSubject& subject) {
  const nn::TrainedModel& model = report.model;
  const Reconstructions comparison(model, std::nullopt, subject.data,
                                   geometry_for(model, subject.data, subject.periodic), report.device);
  return physics_sections(physics_json(comparison, model.network->architecture(), std::nullopt), comparison);
}

}  // namespace whorl::workflows
