#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/models/latent_prior.h>
#include <whorl/workflows/data/open_data.h>
#include <whorl/workflows/runs/latent_of.h>
#include <whorl/workflows/runs/run_folder.h>

namespace whorl::workflows {

namespace {

/// Reads the cells and the channels that the autoencoder knows, wherever the plan says nothing else.
void read_like(const nn::TrainedModel& model, TrainPlan& plan) {
  const io::Selection& known = model.reading;
  io::Selection& data = plan.data;
  if (data.fields.empty()) data.fields = known.fields;
  if (data.axes.empty() && known.axes.find('t') != std::string::npos) data.axes = known.axes;
  if (data.vectors.empty()) data.vectors = known.vectors;
  if (data.coordinates.empty()) data.coordinates = known.coordinates;
  if (data.raw == io::RawLayout()) data.raw = known.raw;
  data.mask_invalid |= known.mask_invalid;
  if (data.slice.empty() && !known.slice.empty() && data.axes.size() == known.axes.size()) {
    Words ranges = io::detail::ranges_of(known.slice, known.axes);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      if (io::detail::role_of(known.axes[i]) == io::detail::Role::sample) ranges[i] = ":";
    }
    if (ranges != Words(ranges.size(), ":")) data.slice = fmt::to_string(fmt::join(ranges, ","));
  }
  if (!plan.samples.periodic.empty()) return;
  for (std::size_t axis = 3 - model.space_letters.size(); const char letter : model.space_letters) {
    if (model.geometry.periodic.at(axis++)) plan.samples.periodic += letter;
  }
}

}  // namespace

std::string autoencoder_file(const TrainPlan& plan) {
  const std::string& run = plan.task.latent_of;
  return std::filesystem::is_directory(run) ? RunFolder(run).model().string() : run;
}

void adopt_autoencoder(TrainPlan& plan) {
  if (plan.task.latent_of.empty()) return;
  const std::string file = autoencoder_file(plan);
  require(std::filesystem::exists(file), "{} {} holds no trained model.", "latent-of"_option, plan.task.latent_of);
  std::error_code absent;
  require(!std::filesystem::equivalent(std::filesystem::canonical(file).parent_path(), plan.records.out, absent),
          "{} would replace the run that {} names. Choose another folder.", "out"_option, "latent-of"_option);
  plan.autoencoder =
      std::make_shared<nn::TrainedModel>(nn::model_from_metadata(io::read_safetensors(file).metadata, file));
  const nn::TrainedModel& model = *plan.autoencoder;
  const nn::Architecture& own = model.network->architecture();
  require(own.has_latent() && !nn::has_prior(own),
          "{} needs an autoencoder that was trained with {} or {}, and {} is none.", "latent-of"_option,
          "latent-size"_option, "ratio"_option, plan.task.latent_of);
  require(plan.model.init.empty() && plan.task.inputs.empty() && !plan.task.divergence_free &&
              !plan.task.nudge_spectrum && !plan.has_flow_terms() && plan.batch.crop.empty() &&
              plan.step.step_options().split_domain == 1,
          "{} steps whole latents, and not fields. So it cannot go with {}, {}, {}, {}, {}, {}, {} or {}.",
          "latent-of"_option, "init"_option, "inputs"_option, "divergence-free"_option, "nudge-spectrum"_option,
          "gradient-weight"_option, "divergence-weight"_option, "crop"_option, "split-domain"_option);
  const std::string normalize = model.normalization.scale.empty() ? "none" : "init";
  require(plan.samples.normalize.empty() || plan.samples.normalize == normalize,
          "{} keeps the autoencoder's normalisation. Leave out {}.", "latent-of"_option, "normalize"_option);
  plan.samples.normalize = normalize;

  const Words parameters = own.task.conditioning.parameter_names();
  if (plan.task.parameters.empty()) plan.task.parameters = parameters;
  require(parameters.empty() || parameters == plan.task.parameters, "{} must be {}, as for the autoencoder.",
          "parameters"_option, fmt::join(parameters, ","));
  read_like(model, plan);
}

nn::Architecture with_autoencoder(const TrainPlan& plan, const io::Dataset& all,
                                  const std::function<nn::Architecture(const Shape& latent)>& dynamics_for) {
  const nn::TrainedModel& model = *plan.autoencoder;
  nn::Architecture own = model.network->architecture();
  const Extent field = all.common_extent();
  require(all.channels() == model.channels && all.dimensions() == own.dimensions,
          "{} takes {} space axes and the channels {}, but the data has {} and {}.", plan.task.latent_of,
          own.dimensions, fmt::join(model.channels, ", "), all.dimensions(), fmt::join(all.channels(), ", "));
  require_order(model.space_letters, all);
  own.require_size(field);
  // A refined POD's coefficients are no field, so convolutions could not step them.
  if (!own.is_dense()) std::tie(own.pod_stages, own.pod_field) = std::pair(std::vector<nn::PodStage>(), Extent{});
  return nn::latent_architecture(own, dynamics_for(own.latent_shape(Shape::of(1, field, own.channels))), field);
}

}  // namespace whorl::workflows
