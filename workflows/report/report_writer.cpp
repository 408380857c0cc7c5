#include <fmt/ranges.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/escaped.h>
#include <whorl/nn/modules/stored_variable.h>
#include <whorl/workflows/data/describe.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/report_writer.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/text.h>

#include <whorl/workflows/report/surrogate_errors.h>
#include <whorl/workflows/report/training_curves.h>
#include <cmath>
#include <nlohmann/json.hpp>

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

struct Results {
  ReportSummary summary;
  std::string html;
  std::optional<double> pod_loss;
};

std::string physics_sections(const Json& physics, const Reconstructions& comparison) {
  return slices_section(comparison) + spectra_section(physics, comparison) + profiles_section(physics, comparison) +
         gradients_section(physics, comparison);
}

Results on_autoencoder(const Report& report, const ReportSubject& subject) {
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
          .pod_loss = pod_loss(comparison, model.normalization, report.settings.optimizer.loss)};
}

Results on_surrogate(const Report& report, const ReportSubject& subject) {
  constexpr Index ample_cells = Index{1} << 21;
  const nn::TrainedModel& model = report.model;
  const nn::Architecture& architecture = model.network->architecture();
  const io::Dataset& data = subject.data;
  const Json scores =
      surrogate_errors_json(model, data, report.device, {},
                            {.most_examples = std::clamp<Index>(ample_cells / volume(data.extent(0)), 1, 500)});
  Json methods{{"model", scores}};
  Results results{.summary = {.verdict = surrogate_verdict(scores), .vrmse = scores["vrmse"], .baseline_vrmse = NAN}};
  for (const std::string& name : baselines_of(scores)) {
    methods[name] = scores[name];
    results.summary.baseline_vrmse = std::fmin(results.summary.baseline_vrmse, scores[name]["vrmse"].get<double>());
  }
  results.html =
      html::remark(beats_baselines(scores), results.summary.verdict) +
      html::remark(subject.is_held_out, subject.origin) + "<p>" +
      io::escaped(fmt::format("The model is {}, and gives {}. The errors come from {} in {}.", architecture.model,
                              describe(architecture.task), count_of(scores["samples"], "example"), describe(data))) +
      "</p>\n";
  if (architecture.task.kind == io::Task::Kind::regress) {
    results.html +=
        errors_section(methods, "each target over the samples") + scatter_section(model, data, report.device);
    return results;
  }
  results.html += errors_section(methods);
  if (scores.contains("rollout")) results.html += rollout_section(scores["rollout"], architecture.task.stride);
  const Reconstructions comparison(model, std::nullopt, data, geometry_for(model, data, subject.periodic),
                                   report.device);
  results.html += physics_sections(physics_json(comparison, architecture, std::nullopt), comparison);
  return results;
}

}  // namespace

void Report::learn_from(const std::function<io::Dataset()>& training) const {
  const bool lacks_pod =
      model.network->architecture().task.kind == io::Task::Kind::autoencode && !std::filesystem::exists(folder.pod());
  if (!lacks_pod && std::filesystem::exists(folder.marks())) return;
  const io::Dataset data = training();
  io::write_atomically(folder.marks(), to_text(Json{{"format_version", 1}, {"marks", sample_hashes(data)}}));
  if (!lacks_pod) return;
  io::TensorFile file = fit_pod(model, data).to_tensors();
  nn::stamp_format_version(file);
  io::write_safetensors(folder.pod(), file);
}

ReportSummary Report::write_and_summarise(const ReportSubject& subject, const std::filesystem::path& file) const {
  const nn::Architecture& architecture = model.network->architecture();
  const Results results = architecture.task.kind == io::Task::Kind::autoencode ? on_autoencoder(*this, subject)
                                                                               : on_surrogate(*this, subject);
  const Index values_per_sample =
      volume(settings.crop_extent().value_or(subject.data.extent(0))) * architecture.channels;

  io::write_atomically(
      file, html::page(folder, results.html + training_sections(folder.metrics(), settings.batch.size.value_or(1),
                                                                values_per_sample, results.pod_loss)));
  ReportSummary found = results.summary;
  found.message = fmt::format("On {} data: {} See {}.", subject.is_held_out ? "held-out" : "training",
                              results.summary.verdict, file.string());
  return found;
}

}  // namespace whorl::workflows
