#include <whorl/core/check.h>
#include <whorl/nn/infer/model_text.h>
#include <whorl/nn/models/registry.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace whorl::io {
// NOLINTBEGIN(misc-use-internal-linkage): found by their arguments' namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Geometry, periodic, symmetric, odd)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Parameter, name, lowest, highest, trained)

void to_json(nlohmann::json& json, const TaskSpec& task) {
  json = {{"kind", task.name()}};
  const Conditioning& conditioning = task.conditioning;
  if (!conditioning.parameters.empty()) json["parameters"] = conditioning.parameters;
  if (!conditioning.inputs.empty()) {
    json["inputs"] = {{"fields", conditioning.input_fields},
                      {"channels", conditioning.inputs},
                      {"offset", conditioning.input_normalization.offset},
                      {"scale", conditioning.input_normalization.scale}};
  }
  if (task.steps_in_time()) json.update({{"history", task.history}, {"stride", task.stride}});
  if (task.filters_input()) json.update({{"sigma", task.sigma}, {"periodic", task.periodic}});
  if (task.has_numeric_targets()) {
    json.update({{"data_sets", task.data_sets},
                 {"targets", task.targets},
                 {"offset", task.target_normalization.offset},
                 {"scale", task.target_normalization.scale}});
  }
}

void from_json(const nlohmann::json& json, TaskSpec& task) {
  task = {.in_time = json.contains("history")};
  if (task.in_time) {
    task.history = json.at("history");
    task.stride = json.at("stride");
  }
  if (json.contains("sigma")) {
    task.sigma = json.at("sigma");
    task.periodic = json.at("periodic");
  }
  if (json.contains("data_sets")) {
    json.at("data_sets").get_to(task.data_sets);
    json.at("targets").get_to(task.targets);
    task.target_normalization = {.offset = json.at("offset"), .scale = json.at("scale")};
  }
  if (json.contains("inputs")) {
    const nlohmann::json& inputs = json["inputs"];
    task.conditioning = {.input_fields = inputs.at("fields"),
                         .inputs = inputs.at("channels"),
                         .input_normalization = {.offset = inputs.at("offset"), .scale = inputs.at("scale")}};
  }
  if (json.contains("parameters")) json["parameters"].get_to(task.conditioning.parameters);
  const std::string kind = json.at("kind");
  require(kind == task.name(), "there is no task {} with these settings", kind);
}
// NOLINTEND(misc-use-internal-linkage)
}  // namespace whorl::io

namespace whorl::nn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stage, stride, channels, hidden, encoder_hidden)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Period, cells, length, jump)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PodStage, patch, modes, overlaps, is_tied)
// NOLINTNEXTLINE(misc-const-correctness): within the macro
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Architecture, model, dimensions, channels, stride, latent_channels,
                                                stages, periodic, dense_field, pod_stages, pod_field, layers, task,
                                                options, fits_statistics, velocity, nudging, parts)

namespace {

using nlohmann::json;

/// HDF5 names need not be UTF-8, and a run must not fail at its end because of one.
std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

bool has_plausible_parts(const Architecture& own) {
  const io::Conditioning& conditioning = own.task.conditioning;
  const auto is_channel = [&](Index channel) { return channel >= 0 && channel < own.channels; };
  return conditioning.input_normalization.offset.size() == conditioning.inputs.size() &&
         conditioning.input_normalization.scale.size() == conditioning.inputs.size() &&
         conditioning.inputs.empty() == conditioning.input_fields.empty() &&
         std::ranges::all_of(own.velocity, is_channel) &&
         (own.velocity.empty() ||
          (std::ssize(own.velocity) == own.dimensions && std::ranges::min(own.dense_field) > 0)) &&
         (own.nudging == 0 || (own.nudging > 0 && own.nudging <= 1 && std::ranges::min(own.dense_field) > 0)) &&
         (own.parts.empty() ||
          (own.parts.size() == 2 && own.parts[0].channels == own.channels &&
           own.parts[0].latent_channels == own.parts[1].channels && own.parts[1].task == own.task));
}

/// Whether a reader of format version 2 would get the model wrong.
bool needs_version_3(const Architecture& own) {
  return own.task.conditioning.channels() > 0 || own.fits_statistics || !own.velocity.empty() || own.nudging > 0 ||
         !own.parts.empty();
}

bool is_plausible(const Architecture& architecture) {
  const auto within = [](Index value, Index most) { return value >= 1 && value <= most; };
  const io::TaskSpec& task = architecture.task;
  const std::size_t targets = task.targets.size();
  return has_plausible_parts(architecture) && std::ranges::all_of(architecture.parts, is_plausible) &&
         within(task.history, 1 << 10) && within(task.stride, 1 << 30) && task.sigma <= 100 &&
         task.target_normalization.offset.size() == targets && task.target_normalization.scale.size() == targets &&
         within(architecture.dimensions, 3) && within(architecture.channels, 1 << 20) &&
         within(architecture.latent_channels, 1 << 20) &&
         std::ranges::all_of(architecture.stride,
                             [&](Index stride) {
                               return within(
                                   stride, architecture.is_dense() || !architecture.layers.empty() ? 1 << 20 : 1 << 6);
                             }) &&
         std::ranges::all_of(architecture.pod_stages,
                             [&](const PodStage& stage) {
                               const auto is_size = [&](Index length) { return within(length, 1 << 22); };
                               return within(stage.modes, 1 << 22) && std::ranges::all_of(stage.patch, is_size) &&
                                      std::ranges::all_of(architecture.pod_field, is_size);
                             }) &&
         std::ranges::all_of(architecture.stages, [&](const Stage& stage) {
           return within(stage.channels, 1 << 20) && within(stage.hidden, 1 << 12) &&
                  within(stage.encoder_hidden + 1, 1 << 12);
         });
}

}  // namespace

std::string to_text(const io::Normalization& normalization) {
  json text{{"offset", normalization.offset}, {"scale", normalization.scale}};
  if (!normalization.profile.empty())
    text.update({{"profile_size", normalization.profile_size}, {"profile", normalization.profile}});
  return dump(text);
}

std::string to_text(const Architecture& architecture) {
  json text = architecture;
  // A continued run compares this text with that of an earlier Whorl.
  for (const char* key : {"options", "fits_statistics", "velocity", "nudging", "parts"}) {
    if (text[key].empty() || text[key] == false || text[key] == 0) text.erase(key);
  }
  return dump(text);
}

Architecture architecture_from_text(const std::string& text) { return json::parse(text); }

io::Normalization normalization_from_text(const std::string& text) {
  const json stored = json::parse(text);
  io::Normalization normalization{.offset = stored.at("offset"), .scale = stored.at("scale")};
  if (stored.contains("profile")) {
    normalization.profile_size = stored.at("profile_size");
    stored.at("profile").get_to(normalization.profile);
    const Extent& size = normalization.profile_size;
    require(std::ranges::min(size) > 0 && std::ranges::max(size) <= 1 << 20 &&
                volume(size) * normalization.scale.size() == normalization.profile.size(),
            "A normalisation's profile does not fit its size.");
  }
  require(normalization.offset.size() == normalization.scale.size(), "A normalisation needs a scale for each offset.");
  return normalization;
}

std::map<std::string, std::string> TrainedModel::metadata() const {
  json data{{"channels", channels},
            {"fields", reading.fields},
            {"axes", reading.axes},
            {"slice", reading.slice},
            {"mask_invalid", reading.mask_invalid},
            {"vector", reading.vectors},
            {"coords", reading.coordinates},
            {"files", reading.files},
            {"ranges", ranges},
            {"geometry", geometry},
            {"periods", periods},
            {"space_axes", space_letters}};
  if (const io::RawLayout& raw = reading.raw; !raw.shape.empty())
    data["raw"] = {{"shape", raw.shape}, {"type", raw.type}, {"order", raw.order}, {"offset", raw.offset.value_or(0)}};
  std::map<std::string, std::string> texts{{"architecture", to_text(network->architecture())},
                                           {"normalization", to_text(normalization)},
                                           {"data", dump(data)}};
  if (needs_version_3(network->architecture())) texts["whorl_format_version"] = "3";
  return texts;
}

TrainedModel model_from_metadata(const std::map<std::string, std::string>& metadata, const std::string& source) {
  require(!metadata.contains("closure_points"), "{} holds the actor of whorl rl, which only that command runs.",
          source);
  require(metadata.contains("architecture"),
          "{} holds weights, but does not say for which model. To make a run of them, train the right {} for 0 {} with "
          "this file as {}.",
          source, "model"_option, "steps"_option, "init"_option);
  if (const json text = json::parse(metadata.at("architecture"), nullptr, /*allow_exceptions=*/false);
      text.is_object() && text.contains("model") && text["model"].is_string())
    require_model(text["model"], source);
  try {
    const auto architecture = json::parse(metadata.at("architecture")).get<Architecture>();
    const json data = json::parse(metadata.at("data"));
    TrainedModel model{.normalization = normalization_from_text(metadata.at("normalization")),
                       .channels = data.at("channels"),
                       .reading = {.fields = data.at("fields"),
                                   .axes = data.at("axes"),
                                   .slice = data.at("slice"),
                                   .mask_invalid = data.value("mask_invalid", false),
                                   .vectors = data.at("vector"),
                                   .coordinates = data.at("coords"),
                                   .files = data.value("files", "")},
                       .geometry = data.at("geometry"),
                       .space_letters = data.value("space_axes", ""),
                       .ranges = data.value("ranges", decltype(TrainedModel::ranges)())};
    if (const json raw = data.value("raw", json()); !raw.is_null()) {
      model.reading.raw = {.shape = raw.at("shape"),
                           .type = raw.at("type"),
                           .order = raw.at("order"),
                           .offset = raw.at("offset").get<Index>()};
    }
    if (data.contains("periods")) data.at("periods").get_to(model.periods);
    const Index scaled = std::ssize(model.normalization.scale);
    require(is_plausible(architecture) && std::ssize(model.channels) == architecture.channels &&
                (model.ranges.empty() || model.ranges.size() == model.channels.size()) &&
                model.geometry.odd.size() <= model.channels.size() && (scaled == 0 || scaled == architecture.channels),
            "its sizes do not fit together");
    model.network = Network::create(architecture);
    return model;
  } catch (const std::exception& error) {
    fail<InputError>("{} has metadata that this Whorl cannot use: {}", source, error.what());
  }
}

}  // namespace whorl::nn
