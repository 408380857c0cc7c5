#include <fmt/ranges.h>
#include <whorl/apps/whorl/latent_file.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/check.h>

#include <nlohmann/json.hpp>

namespace whorl::io {
// NOLINTNEXTLINE(misc-use-internal-linkage): found by its argument's namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FieldPart, path, axes, shape, first_sample, first_channel, series)
}  // namespace whorl::io

namespace whorl::app {

std::map<std::string, std::string> layout_attributes(const std::vector<io::FieldPart>& layout) {
  return {{"layout", nlohmann::json(layout).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)}};
}

std::map<std::string, std::string> channel_attributes(const std::vector<std::string>& channels) {
  return {{"channels", fmt::to_string(fmt::join(channels, ","))}};
}

std::map<std::string, std::string> latent_attributes(const nn::TrainedModel& model, const Extent& field_size) {
  return {{"model", model.fingerprint()},
          {"field_shape", to_string(space_axes(field_size, model.network->architecture().dimensions))}};
}

LatentFile open_latents(const std::string& file, const nn::TrainedModel& model) {
  std::map<std::string, std::string> attributes = io::read_text_attributes(file);
  require(attributes.contains("model") && attributes.contains("field_shape"),
          "{} was not written by whorl encode: its root lacks the attributes 'model' and 'field_shape'.", file);
  require(attributes["model"] == model.fingerprint(),
          "{} was encoded by another model, or by this run before it was trained further. Decode it with that model.",
          file);

  const nn::Architecture& architecture = model.network->architecture();
  std::vector<Index> axes;
  try {
    sizes("", "", axes, "").set({attributes["field_shape"]});
  } catch (const InputError&) {
    axes.clear();
  }
  require(std::ssize(axes) == architecture.dimensions && std::ranges::max(axes) < Index{1} << 40,
          "{} is damaged: its field_shape is '{}'.", file, attributes["field_shape"]);

  const io::Dataset latents({.paths = {file}, .fields = {fmt::format("/{}", latent_data_set)}});
  const Extent field_size = extent_from(axes);
  const Shape expected = architecture.latent_shape(Shape::of(1, field_size, architecture.channels));
  require(Shape::of(1, latents.common_extent(), std::ssize(latents.channels())) == expected,
          "{}: the shape of /latent does not fit this model, which makes {} channels of {} from fields of {}.", file,
          expected.c, whorl::to_string(expected.space(), architecture.dimensions), attributes["field_shape"]);
  try {
    return {.latents = latents,
            .field_size = field_size,
            .layout = nlohmann::json::parse(attributes.try_emplace("layout", "[]").first->second)};
  } catch (const nlohmann::json::exception&) {
    fail<InputError>("{} is damaged: its attribute 'layout' cannot be read.", file);
  }
}

}  // namespace whorl::app
