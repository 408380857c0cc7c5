#include <fmt/ranges.h>
#include <whorl/apps/whorl/chart.h>
#include <whorl/apps/whorl/data.h>
#include <whorl/apps/whorl/report/figures.h>
#include <whorl/apps/whorl/report/report.h>
#include <whorl/io/atomic_file.h>
#include <whorl/nn/stored_variable.h>

#include <nlohmann/json.hpp>

namespace whorl::app {
namespace {

constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="whorl-format-version" content="1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 1320px; margin: 2em auto; padding: 0 1em; }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd; }
svg { width: 100%; height: auto; font-family: sans-serif; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(380px, 1fr)); }
.slices { display: grid; grid-template-columns: repeat(3, 1fr); align-items: center; }
.good, .bad { padding: 0.6em 1em; border-left: 5px solid #009e73; background: #eef8f4; }
.bad { border-color: #d55e00; background: #fdf1e8; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 1em; text-align: right; border-bottom: 1px solid #eee; }
th:nth-child(-n+2), td:nth-child(-n+2) { text-align: left; }
pre { background: #f6f6f6; padding: 1em; white-space: pre-wrap; overflow-wrap: anywhere; }
</style>
)";

std::string remark(bool is_good, const std::string& text) {
  return fmt::format("<p class=\"{}\">{}</p>\n", is_good ? "good" : "bad", escaped(text));
}

/// Without any terms for derivatives.
double pod_loss(const Reconstructions& some, const io::Normalization& normalization, const std::string& loss) {
  const physics::Fields& truth = some.truth();
  std::vector<float> errors;
  for (Index i = 0; i < truth.shape.size(); ++i) {
    const double error = some.views.back().fields.values[i] - truth.values[i];
    if (!std::isnan(error))
      errors.push_back(
          static_cast<float>(normalization.scale.empty() ? error : error / normalization.scale[i % truth.shape.c]));
  }
  const Tensor values = Tensor::from_values({.n = std::ssize(errors)}, errors);
  const Tensor nothing = Tensor::zeros(values.shape());
  return (loss == "huber" ? nn::huber(values, nothing) : nn::mse(values, nothing)).item();
}

std::string summary(const Subject& subject, const Reconstructions& some, const Json& physics,
                    const std::string& model) {
  std::string text = fmt::format(
      "The figures come from {} of its {}{}. Periodic axes: {}. The model is {}, at {:.3g}:1.", some.samples.size(),
      describe(subject.data),
      some.is_cut ? ", cut to " + whorl::to_string(some.truth().shape.space(), subject.data.dimensions()) : "",
      letters_of(some.grid.geometry.periodic, subject.data, "none declared"), model,
      physics["model"]["ratio"].get<double>());
  const Json& pod = physics["pod"];
  text += fmt::format(
      " Patch POD was fitted on patches drawn from the training data, and keeps {} of each patch of {}, at {:.3g}:1.",
      count_of(pod["modes"], "mode"), fmt::join(pod["patch"].get<std::vector<Index>>(), " x "),
      pod["ratio"].get<double>());
  return remark(physics["model"]["vrmse"].get<double>() < 0.99 * pod["vrmse"].get<double>(), verdict_on(physics)) +
         remark(subject.is_held_out, subject.origin) + "<p>" + escaped(text) + "</p>\n";
}

}  // namespace

void Report::keep_pod(const std::function<io::Dataset()>& training) const {
  if (std::filesystem::exists(folder.pod())) return;
  const io::Dataset data = training();
  io::TensorFile file = fit_pod(model, data).to_tensors();
  file.metadata["training_marks"] = fmt::to_string(fmt::join(marks_of(data), " "));
  nn::stamp_format_version(file);
  io::write_safetensors(folder.pod(), file);
}

std::string Report::write(const Subject& subject, const std::filesystem::path& file) const {
  const nn::Architecture& architecture = model.network->architecture();
  const std::optional<physics::PatchPod> pod = stored_pod(folder.path(), model);
  const Reconstructions some(model, pod, subject.data, geometry_for(model, subject.data, subject.periodic), device);
  const Json physics = physics_json(some, architecture, pod);
  const Index values_per_sample =
      volume(settings.crop_extent().value_or(subject.data.extent(0))) * architecture.channels;

  const std::string title =
      escaped("Whorl report on " + std::filesystem::weakly_canonical(folder.path()).filename().string());
  const std::string page =
      std::string(head) + fmt::format("<title>{0}</title></head><body>\n<h1>{0}</h1>\n", title) +
      summary(subject, some, physics, architecture.model) + errors_section(physics) + slices_section(some) +
      spectra_section(physics, some) + profiles_section(physics, some) + gradients_section(physics, some) +
      training_section(folder.metrics(), settings.batch.value_or(1), values_per_sample,
                       pod_loss(some, model.normalization, settings.loss)) +
      fmt::format("<h2>Settings</h2>\n<pre>{}</pre>\n</body></html>\n", escaped(io::read_text(folder.config())));
  io::write_atomically(file, page);
  return fmt::format("On {} data: {} See {}.", subject.is_held_out ? "held-out" : "training", verdict_on(physics),
                     file.string());
}

}  // namespace whorl::app
