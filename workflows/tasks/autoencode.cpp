// The task "autoencode": reproducing each field through a small latent. Its baseline is a patch POD.
#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/support/escaped.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/workflows/data/describe.h>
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
                    const std::string& model) {
  std::string text = fmt::format(
      "The figures come from {} of its {}{}. Periodic axes: {}. The model is {}, at {:.3g}:1.",
      comparison.samples.size(), describe(subject.data),
      comparison.is_cut ? ", cut to " + whorl::to_string(comparison.truth().shape.space(), subject.data.dimensions())
                        : "",
      letters_of(comparison.grid.geometry.periodic, subject.data, "none declared"), model,
      physics["model"]["ratio"].get<double>());
  const Json& pod = physics["pod"];
  text += fmt::format(
      " Patch POD was fitted on patches drawn from the training data, and keeps {} of each patch of {}, at {:.3g}:1.",
      count_of(pod["modes"], "mode"), fmt::join(pod["patch"].get<std::vector<Index>>(), " x "),
      pod["ratio"].get<double>());
  return html::remark(physics["model"]["vrmse"].get<double>() < 0.99 * pod["vrmse"].get<double>(),
                      pod_verdict(physics)) +
         html::remark(subject.is_held_out, subject.origin) + "<p>" + io::escaped(text) + "</p>\n";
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
    return text + fmt::format("\nOn {}: {}\n", count_of(physics["samples"], "sample"), pod_verdict(physics));
  }

  void fit_baseline(const Report& report, const std::function<io::Dataset()>& training) const override {
    if (std::filesystem::exists(report.folder.pod())) return;
    io::TensorFile file = fit_pod(report.model, training()).to_tensors();
    nn::stamp_format_version(file);
    io::write_safetensors(report.folder.pod(), file);
  }

  ReportBody report_on(const Report& report, const ReportSubject& subject) const override {
    const nn::TrainedModel& model = report.model;
    const nn::Architecture& architecture = model.network->architecture();
    const std::optional<physics::PatchPod> pod = stored_pod(report.folder.path(), model);
    const Reconstructions comparison(model, pod, subject.data, geometry_for(model, subject.data, subject.periodic),
                                     report.device);
    const Json physics = physics_json(comparison, architecture, pod);
    return {.summary = {.verdict = pod_verdict(physics),
                        .vrmse = physics["model"]["vrmse"],
                        .baseline_vrmse = physics["pod"]["vrmse"]},
            .html = summary(subject, comparison, physics, architecture.model) + errors_section(physics) +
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
