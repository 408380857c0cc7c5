// The task "autoencode": reproducing each field through a small latent. Its baseline is the best POD.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/support/escaped.h>
#include <whorl/nn/models/rate_distortion.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/dynamics/sections.h>
#include <whorl/workflows/report/all_samples.h>
#include <whorl/workflows/report/bytes_report.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/scores.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/support/text.h>
#include <whorl/workflows/tasks/registry.h>

namespace whorl::workflows {
namespace {

/// Returns POD's value of the run's loss, without any terms for derivatives.
double pod_loss(const Reconstructions& comparison, const io::Normalization& normalization, const std::string& loss) {
  const physics::Fields& truth = comparison.truth();
  std::vector<float> errors;
  for (Index i = 0; i < truth.shape.size(); ++i) {
    const double error = comparison.views.back().fields.values[i] - truth.values[i];
    if (!std::isnan(error))
      errors.push_back(
          static_cast<float>(normalization.scale.empty() ? error : error / normalization.scale[i % truth.shape.c]));
  }
  const Tensor values = Tensor::from_values({.n = std::ssize(errors)}, errors);
  const Tensor nothing = Tensor::zeros(values.shape());
  return (loss == "huber" ? nn::huber(values, nothing) : nn::mse(values, nothing)).item();
}

std::string summary(const ReportSubject& subject, const Reconstructions& comparison, const Json& physics,
                    const nn::Architecture& architecture, bool is_whole) {
  std::string text =
      fmt::format("The errors come from {}.{} Periodic axes: {}. The model is {}, at {:.3g}:1.",
                  is_whole ? "all " + describe(subject.data)
                           : "a part of its " + describe(subject.data) +
                                 ", since this model cannot be tiled and a whole sample does not fit in memory",
                  comparison.coverage.empty() ? "" : " " + comparison.coverage,
                  letters_of(comparison.grid.geometry.periodic, subject.data, "none"), architecture.model,
                  physics["model"]["ratio"].get<double>());
  const Json& pod = physics["pod"];
  const std::string modes = count_of(pod["modes"], "mode");
  const std::string patch = fmt::format("{}", fmt::join(pod["patch"].get<std::vector<Index>>(), " x "));
  text += pod["kind"] == "snapshot"
              ? fmt::format(" The baseline is snapshot POD, which keeps {} of the whole field", modes)
              : fmt::format(" The baseline is a POD fitted on {}, which keeps {} of each tile of {}",
                            pod["kind"] == "aligned" ? "the training data's tiles" : "patches from random places",
                            modes, patch);
  text += fmt::format(", at {:.3g}:1.", pod["ratio"].get<double>());
  if (architecture.pod_field == comparison.truth().shape.space())
    text +=
        " On fields of this size the model applies a refined POD, except to samples that its network restores clearly "
        "better.";
  return html::remark(beats_pod(physics), pod_verdict(physics)) + html::remark(subject.is_held_out, subject.origin) +
         "<p>" + io::escaped(text) + "</p>\n";
}

class Autoencode final : public Task {
 public:
  Autoencode() : Task({.name = "autoencode", .model = "cae", .optimizer = "adam", .uses_single_samples = true}) {}

  io::TaskSpec pair_examples(TrainPlan& /*plan*/, const io::Dataset& /*all*/) const override { return {}; }

  std::vector<nn::Method> assess(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                                 const dist::Group& group, const nn::AssessmentOptions& /*options*/) const override {
    return {{.name = "model", .leads = {nn::evaluate(model, data, device, group)}}};
  }

  Words introduce(const io::TaskSpec& /*spec*/, const io::Dataset& /*training*/) const override { return {}; }

  Scores score(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
               const EvaluateOptions& /*options*/) const override {
    return {errors_json(nn::evaluate(model, data, device, group), data.channels())};
  }

  std::string tabulate(const Scores& scores, const io::TaskSpec& /*spec*/, const io::Dataset& data) const override {
    std::string text =
        fmt::format("{}, compressed {:.3g}:1\n\n{}", describe(data), scores.summary().ratio, scores.table());
    if (!scores.json.contains("physics") || scores.json["physics"]["pod"].is_null()) return text;
    const Json& physics = scores.json["physics"];
    return text + fmt::format("\nOn {}: {}\n", count_of(physics["model"]["samples"], "sample"), pod_verdict(physics));
  }

  void fit_baseline(const Report& report, const std::function<Split()>& data) const override {
    if (!nn::has_prior(report.model.network->architecture())) store_baseline(report.folder, report.model, data);
  }

  std::string finish(nn::TrainedModel& model, const TrainPlan& plan, const Split& data, Device device) const override {
    if (plan.model.target_vrmse) {
      nn::round_weights(*model.network);
      return "The model's weights are rounded, so that an archive stores them in fewer bytes.";
    }
    // A loss on derivatives, and the given weights of a network alone, ask for that network and not the lowest VRMSE.
    if (plan.model.name != "cae" || plan.model.network_only || plan.has_flow_terms()) return {};
    if (!plan.task.parameters.empty()) return {};  // A POD would ignore them.
    if (!plan.model.init.empty() && !io::read_safetensors(plan.model.init).tensors.contains("pod.0.bias")) return {};
    return add_pod_if_better(model, RunFolder(plan.records.out), data, device);
  }

  ReportBody report_on(const Report& report, const ReportSubject& subject) const override {
    const nn::TrainedModel& model = report.model;
    const nn::Architecture& architecture = model.network->architecture();
    if (nn::has_prior(architecture)) return report_on_bytes(report, subject);
    const std::optional<ComparedPod> pod = stored_pod(report.folder.path(), model, subject.data);
    const Reconstructions comparison(model, pod, subject.data, geometry_for(model, subject.data), report.device);
    Json physics = physics_json(comparison, *model.network, pod);
    bool is_whole = true;
    try {
      const Json errors = errors_json(nn::evaluate(model, subject.data, report.device), subject.data.channels());
      replace_errors(physics, errors, pod ? std::optional(evaluate_pod(*pod, model, subject.data)) : std::nullopt,
                     subject.data);
    } catch (const OutOfMemory&) {
      if (!comparison.is_cut) throw;
      is_whole = false;
    }
    return {.summary = {.verdict = pod_verdict(physics),
                        .vrmse = physics["model"]["vrmse"],
                        .baseline_vrmse = physics["pod"]["vrmse"]},
            .html = summary(subject, comparison, physics, architecture, is_whole) + errors_section(physics) +
                    parameter_section(report, subject) + latent_sections(report, subject.data, comparison) +
                    physics_sections(physics, comparison),
            .baseline_loss = pod_loss(comparison, model.normalization, report.settings.optimizer.loss)};
  }
};

}  // namespace

const Task& autoencode_task() {
  static const Autoencode task;
  return task;
}

}  // namespace whorl::workflows
