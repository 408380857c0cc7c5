#include <whorl/core/check.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/extents.h>

#include <nlohmann/json.hpp>

namespace whorl::io {
// NOLINTNEXTLINE(misc-use-internal-linkage): found by its argument's namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FieldPart, path, axes, shape, first_sample, first_channel, series)
}  // namespace whorl::io

namespace whorl::workflows {

codec::Texts Origin::to_texts() const {
  const auto dump = [](const nlohmann::json& json) {
    return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  codec::Texts texts{{"space_axes", letters}, {"field_channels", dump(channels)}};
  if (!layout.empty()) texts["layout"] = dump(layout);
  return texts;
}

codec::Texts latent_attributes(const nn::TrainedModel& model, const Extent& field_size,
                               const io::Coordinates& coordinates) {
  return {{"model", model.fingerprint()},
          {"coordinates", nlohmann::json(coordinates).dump()},
          {"field_shape", to_string(space_axes(field_size, model.network->architecture().dimensions))}};
}

bool needs_model(const std::string& file) {
  const auto stream = codec::BoundedFile::open(file);
  return !stream || !stream->manifest().latent_bounds.empty();
}

std::string embedded_model(const std::string& file) {
  if (const auto stream = codec::BoundedFile::open(file)) return stream->embedded_model();
  const auto bytes = io::StoredBytes::find(file, fmt::format("/{}", model_data_set));
  return bytes ? bytes->read(0, bytes->size()) : "";
}

EncodedFile::EncodedFile(const std::string& file, const nn::TrainedModel* model)
    : model_(model), stream_(codec::BoundedFile::open(file)) {
  require(model != nullptr || !needs_model(file), "{} needs its model. Name the run's folder first.", file);
  if (!stream_) {
    read_origin(open_latents(file), file);
    return;
  }
  if (model != nullptr) stream_->require_model(*model);
  const codec::Manifest& manifest = stream_->manifest();
  fields_ = Shape::of(manifest.samples, manifest.field, std::ssize(manifest.bounds));
  origin_.coordinates = manifest.coordinates;
  read_origin(manifest.notes, file);
}

codec::Texts EncodedFile::open_latents(const std::string& file) {
  codec::Texts attributes = io::read_text_attributes(file);
  require(attributes.contains("model") && attributes.contains("field_shape"),
          "{} was not written by whorl encode: its root lacks the attributes 'model' and 'field_shape'.", file);
  model_->require_fingerprint(attributes["model"], file);

  const nn::Architecture& architecture = model_->network->architecture();
  std::vector<Index> axes;
  try {
    sizes("", "", axes, "").set({attributes["field_shape"]});
  } catch (const InputError&) {
    axes.clear();
  }
  require(std::ssize(axes) == architecture.dimensions && std::ranges::max(axes) < Index{1} << 40,
          "{} is damaged: its field_shape is '{}'.", file, attributes["field_shape"]);

  const io::Dataset& latents =
      latents_.emplace(io::Selection{.paths = {file}, .fields = {fmt::format("/{}", latent_data_set)}});
  fields_ = Shape::of(latents.size(), extent_from(axes), architecture.channels);
  const Shape expected = architecture.latent_shape(fields_);
  require(Shape::of(fields_.n, latents.common_extent(), std::ssize(latents.channels())) == expected,
          "{}: the shape of /latent does not fit this model, which makes {} channels of {} from fields of {}.", file,
          expected.c, whorl::to_string(expected.space(), architecture.dimensions), attributes["field_shape"]);
  // Latents that a user wrote, as from a reduced-order model, may lack the other attributes.
  attributes.merge(
      Origin{.channels = model_->channels, .letters = std::string("zyx").substr(3 - architecture.dimensions)}
          .to_texts());
  return attributes;
}

void EncodedFile::read_origin(codec::Texts texts, const std::string& file) {
  try {
    origin_.letters = texts["space_axes"];
    origin_.channels = nlohmann::json::parse(texts["field_channels"]);
    if (texts.contains("coordinates")) origin_.coordinates = nlohmann::json::parse(texts["coordinates"]);
    if (texts.contains("layout")) origin_.layout = nlohmann::json::parse(texts["layout"]);
  } catch (const nlohmann::json::exception&) {
    fail<InputError>("{} is damaged: its 'field_channels', 'coordinates' or 'layout' cannot be read.", file);
  }
  const Index dimensions = std::ssize(origin_.letters);
  bool fits = dimensions >= 1 && dimensions <= 3 && origin_.letters.find_first_not_of("xyz") == std::string::npos &&
              std::ssize(origin_.channels) == fields_.c;
  for (int axis = 0; axis < 3; ++axis) {
    const Index length = std::ssize(origin_.coordinates[axis]);
    fits &= length == 0 || (length == fields_.space()[axis] && axis >= 3 - dimensions);
  }
  require(fits, "{} is damaged: its 'field_channels', 'space_axes' or 'coordinates' do not fit its fields.", file);
}

void EncodedFile::decode(Range samples, const Work& work, io::FieldWriter* writer) const {
  if (stream_) stream_->decode(model_, samples, work.group, writer);
  if (latents_) {
    nn::Coding{.model = *model_, .device = work.device, .group = work.group, .tile = work.tile}.decode(
        latents_->subset(samples), fields_.space(), writer);
  }
}

}  // namespace whorl::workflows
