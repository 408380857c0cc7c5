#include <fmt/format.h>
#include <whorl/io/support/escaped.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/dynamics/dmd_baseline.h>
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
  for (const nn::Method& method : assess(model, data, device, group, {.further_baselines = sampling.stored})) {
    const Json errors = errors_json(method.leads.front(), spec.has_numeric_targets() ? spec.targets : data.channels());
    (method.name == "model" ? json : json[method.name]).update(errors);
  }
  return {std::move(json)};
}

Scores Surrogate::score(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                        const EvaluateOptions& options) const {
  Scores scores = score_examples(
      model, data, device, group,
      {.leads = options.rollout, .stored = group.agree_on([&] { return stored_dmd(options.run, model); })});
  const SurrogateVerdict verdict = surrogate_verdict(scores.json);
  scores.json.update({{"wins", verdict.wins}, {"verdict", verdict.text}});
  return scores;
}

std::string Surrogate::tabulate(const Scores& scores, const io::TaskSpec& spec, const io::Dataset& data) const {
  return fmt::format("{}: {}\n\n{}{}\n{}\n", describe(data), describe_output(spec),
                     scores.table(baselines_of(scores.json)), further_tables(scores),
                     surrogate_verdict(scores.json).text);
}

void Surrogate::fit_baseline(const Report& report, const std::function<Split()>& data) const {
  store_dmd(report, data);
}

ReportBody Surrogate::report_on(const Report& report, const ReportSubject& subject) const {
  const nn::Architecture& architecture = report.model.network->architecture();
  const io::Dataset& data = subject.data;
  const Scores scores =
      score_examples(report.model, data, report.device, {}, {.stored = stored_dmd(report.folder.path(), report.model)});
  const Json& json = scores.json;
  Json methods{{"model", json}};
  const SurrogateVerdict verdict = surrogate_verdict(json);
  ReportSummary summary{.verdict = verdict.text, .vrmse = json["vrmse"], .baseline_vrmse = NAN};
  for (const std::string& name : baselines_of(json)) {
    methods[name] = json[name];
    summary.baseline_vrmse = std::fmin(summary.baseline_vrmse, json[name]["vrmse"].get<double>());
  }
  const std::string origin =
      fmt::format("The model is {}, and gives {}. The errors come from {} in {}.", architecture.model,
                  describe_output(report.model.task()), count_of(json["samples"], "example"), describe(data));
  return {.summary = summary,
          .html = html::remark(verdict.wins, summary.verdict) + html::remark(subject.is_held_out, subject.origin) +
                  "<p>" + io::escaped(origin) + "</p>\n" + sections(report, subject, scores, methods)};
}

Reconstructions Surrogate::predictions_for(const Report& report, const ReportSubject& subject) {
  return {report.model, std::nullopt, subject.data, geometry_for(report.model, subject.data), report.device};
}

std::string Surrogate::field_sections(const Report& report, const Reconstructions& comparison) {
  const std::string coverage = comparison.coverage.empty() ? "" : "<p>" + io::escaped(comparison.coverage) + "</p>\n";
  return coverage + physics_sections(physics_json(comparison, *report.model.network, std::nullopt), comparison);
}

}  // namespace whorl::workflows
