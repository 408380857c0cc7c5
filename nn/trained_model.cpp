#include <whorl/core/check.h>
#include <whorl/io/hash.h>
#include <whorl/nn/stored_variable.h>
#include <whorl/nn/trained_model.h>
#include <whorl/nn/weights.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace whorl::nn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, model, dimensions, channels, stride, latent_channels)

namespace {

using nlohmann::json;

/// HDF5 names need not be UTF-8, and a run must not fail at its end because of one.
std::string dump(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

bool is_plausible(const Architecture& architecture) {
  const auto within = [](Index value, Index most) { return value >= 1 && value <= most; };
  return within(architecture.dimensions, 3) && within(architecture.channels, 1 << 20) &&
         within(architecture.latent_channels, 1 << 20) &&
         std::ranges::all_of(architecture.stride, [&](Index stride) { return within(stride, 1 << 6); });
}

/// All but the weights.
TrainedModel described_by(const std::map<std::string, std::string>& metadata, const std::string& source) {
  require(metadata.contains("architecture"),
          "{} holds weights, but does not say for which model. Make a run of them: whorl train --init {} --steps 0 "
          "--model ... --data ... --out RUN",
          source, source);
  try {
    const auto architecture = json::parse(metadata.at("architecture")).get<Architecture>();
    const json data = json::parse(metadata.at("data"));
    TrainedModel model{.normalization = normalization_from_text(metadata.at("normalization")),
                       .channels = data.at("channels"),
                       .reading = {.fields = data.at("fields"),
                                   .axes = data.at("axes"),
                                   .slice = data.at("slice"),
                                   .mask_invalid = data.value("mask_invalid", false)}};
    const Index scaled = std::ssize(model.normalization.scale);
    require(is_plausible(architecture) && std::ssize(model.channels) == architecture.channels &&
                (scaled == 0 || scaled == architecture.channels),
            "its sizes do not fit together");
    model.network = Autoencoder::create(architecture);
    return model;
  } catch (const std::exception& error) {
    fail<InputError>("{} has metadata that this Whorl cannot use: {}", source, error.what());
  }
}

}  // namespace

std::string to_text(const io::Normalization& normalization) {
  return dump({{"offset", normalization.offset}, {"scale", normalization.scale}});
}

io::Normalization normalization_from_text(const std::string& text) {
  const json stored = json::parse(text);
  io::Normalization normalization{.offset = stored.at("offset"), .scale = stored.at("scale")};
  require(normalization.offset.size() == normalization.scale.size(), "A normalisation needs a scale for each offset.");
  return normalization;
}

TrainedModel TrainedModel::load(const std::filesystem::path& file, Device device, Precision precision) {
  const io::TensorFile stored = io::read_safetensors(file);
  check_format_version(stored, file);
  TrainedModel model = described_by(stored.metadata, file);
  model.network->initialize(device, {.precision = precision});
  import_weights(*model.network, stored, file);
  model.network->set_training(false);
  return model;
}

std::map<std::string, std::string> TrainedModel::metadata() const {
  return {{"architecture", dump(network->architecture())},
          {"normalization", to_text(normalization)},
          {"data", dump({{"channels", channels},
                         {"fields", reading.fields},
                         {"axes", reading.axes},
                         {"slice", reading.slice},
                         {"mask_invalid", reading.mask_invalid}})}};
}

void TrainedModel::save(const std::filesystem::path& file) const {
  io::TensorFile stored = export_weights(*network);
  stored.metadata.merge(metadata());
  io::write_safetensors(file, stored);
}

// Latent files store this, so it hashes values and not the text of today's metadata.
std::string TrainedModel::fingerprint() const {
  io::Hash hash;
  hash.add(network->architecture().model);
  for (const double offset : normalization.offset) hash.add(std::bit_cast<std::uint64_t>(offset));
  for (const double scale : normalization.scale) hash.add(std::bit_cast<std::uint64_t>(scale));
  for (const auto& [name, tensor] : export_weights(*network).tensors) {
    hash.add(name);
    hash.add(tensor.values);
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace whorl::nn
