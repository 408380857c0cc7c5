#include <whorl/core/check.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/restore/packed_bytes.h>
#include <whorl/io/select/times.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/nn/infer/tiled_model.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/latent_sink.h>
#include <whorl/workflows/data/out_folder.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/extents.h>

#include <nlohmann/json.hpp>

namespace whorl::io {
// NOLINTNEXTLINE(misc-use-internal-linkage): found by its argument's namespace
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FieldPart, path, axes, shape, first_sample, first_channel, series)
}  // namespace whorl::io

namespace whorl::workflows {
namespace {

constexpr std::array metadata_attachments{attachment::sources, attachment::left_out, attachment::times,
                                          attachment::mask};

std::optional<io::detail::Array> latent_array_in(const std::string& file) {
  const std::vector<io::detail::Array> arrays = io::detail::list_file(file).arrays;
  const auto found = std::ranges::find(arrays, fmt::format("/{}", latent_data_set), &io::detail::Array::path);
  return found != arrays.end() ? std::optional(*found) : std::nullopt;
}

/// Opens latents of the shape (N, C, space...), or (N, C) if they have one cell.
io::Dataset open_users_latents(const std::string& file, const nn::Architecture& architecture) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a file with this array counts as a user's own
  const io::detail::Array array = latent_array_in(file).value();
  const Index rank = std::ssize(array.shape);
  require((rank == 2 || rank == 2 + architecture.dimensions) && array.shape[1] == architecture.latent_channels,
          "{} has the shape {}, but the model's latents have the shape (N, {}{}).", array.title(),
          io::detail::format_shape(array.shape), architecture.latent_channels,
          architecture.is_dense() ? "" : ", space...");
  io::Selection selection{.paths = {file}, .fields = {array.path}};
  selection.axes = rank == 2 ? "nx" : std::string("nc") + &"zyx"[3 - architecture.dimensions];
  io::Dataset data(selection);
  if (rank > 2) return data;
  io::detail::Block block = data.blocks().front();
  block.fields[0].axes[1].role = io::detail::Role::channel;
  block.channels = std::exchange(block.extent[2], 1);
  block.coordinates = {};
  return data.with_fields(selection.fields, {block});
}

}  // namespace

codec::Texts Origin::to_texts() const {
  const auto dump = [](const nlohmann::json& json) {
    return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  return {{"space_axes", letters}, {"field_channels", dump(channels)}};
}

codec::Texts latent_attributes(const nn::TrainedModel& model, const Extent& field_size,
                               const io::Coordinates& coordinates) {
  return {{"model", model.fingerprint()},
          {"coordinates", nlohmann::json(coordinates).dump()},
          {"field_shape", to_string(space_axes(field_size, model.network->architecture().dimensions))}};
}

codec::Texts attachments_for(const io::Dataset& data, const io::detail::SourceFiles::Request& request) {
  const auto sources = io::detail::SourceFiles::capture(data, request);
  codec::Texts attachments{{attachment::sources, sources.to_bytes()}};
  if (!sources.left_out.empty()) attachments[attachment::left_out] = io::detail::pack_remarks(sources.left_out);
  if (const std::vector<double> times = io::times_of(data); !times.empty()) {
    attachments[attachment::times] =
        io::pack_bytes({reinterpret_cast<const char*>(times.data()), times.size() * sizeof(double)});
  }
  return attachments;
}

Archive::Archive(std::string file)
    : file_(std::move(file)), stream_(codec::CodedFile::open(file_)), attributes_(io::read_text_attributes(file_)) {
  if (stream_ || (attributes_.contains("model") && attributes_.contains("field_shape"))) return;
  // A file that encode wrote must not lose the check of its model by losing an attribute.
  is_users_own_ = !attributes_.contains(io::detail::version_attribute) && latent_array_in(file_).has_value();
  require(is_users_own_,
          "{} was not written by whorl encode: its root lacks the attributes 'model' and 'field_shape'. Latents of "
          "your own must be the data set /latent of a new file.",
          file_);
}

std::string Archive::attribute(const std::string& name) const {
  const auto found = attributes_.find(name);
  return found != attributes_.end() ? found->second : "";
}

bool Archive::is_encoded_by(const nn::TrainedModel& model) const {
  if (is_users_own_ && model_fingerprint().empty()) return true;
  if (stream_ && model_fingerprint() == model.network_fingerprint()) return true;
  try {
    model.require_fingerprint(model_fingerprint(), file_);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::string Archive::embedded_model() const {
  return stream_ ? stream_->embedded_model() : attachment(attachment::model).value_or("");
}

std::optional<std::string> Archive::attachment(const std::string& name) const {
  return stream_ ? stream_->attachment(name) : io::read_attachment(file_, name);
}

Index Archive::metadata_bytes() const {
  Index bytes = 0;
  for (const char* name : metadata_attachments) bytes += std::ssize(attachment(name).value_or(""));
  return bytes;
}

std::optional<io::detail::SourceFiles> Archive::sources() const {
  const std::optional<std::string> bytes = attachment(attachment::sources);
  if (!bytes) return std::nullopt;
  return io::detail::SourceFiles::from_bytes(*bytes, file_);
}

void Archive::verify() const {
  embedded_model();
  for (const char* name : metadata_attachments) attachment(name);
  stream_ ? stream_->verify_blocks() : verify_fields(file_);
}

EncodedFile::EncodedFile(const Archive& archive, const nn::TrainedModel* model) : archive_(archive), model_(model) {
  const std::string& file = archive.file();
  require(model != nullptr || !archive.needs_model(), "{} needs its model.", file);
  const std::optional<codec::CodedFile>& stream = archive.stream();
  if (!stream) {
    read_origin(open_latents(file), file);
    return;
  }
  if (model != nullptr && archive.needs_model()) stream->require_model(*model);
  const codec::Manifest& manifest = stream->manifest();
  fields_ = Shape::of(manifest.grid.samples(), manifest.grid.field, manifest.channels);
  origin_.coordinates = manifest.coordinates;
  read_origin(manifest.notes, file);
}

io::FieldType EncodedFile::field_type() const {
  const std::optional<codec::CodedFile>& stream = archive_.stream();
  if (stream) return stream->manifest().field_type;
  return needs_float64(model_->normalization) ? io::FieldType::float64 : io::FieldType::float32;
}

std::vector<double> EncodedFile::times(Range samples) const {
  const std::optional<std::string> packed = archive_.attachment(attachment::times);
  const std::string bytes = packed ? io::unpack_bytes(*packed, archive_.file()) : "";
  // A user may have put other latents into a copy of the file.
  if (bytes.size() != fields_.n * sizeof(double)) return {};
  std::vector<double> times(samples.count);
  bytes.copy(reinterpret_cast<char*>(times.data()), times.size() * sizeof(double), samples.first * sizeof(double));
  return times;
}

codec::Texts EncodedFile::open_latents(const std::string& file) {
  codec::Texts attributes = io::read_text_attributes(file);
  if (!archive_.is_encoded_by(*model_)) model_->require_fingerprint(attributes["model"], file);

  const nn::Architecture& architecture = model_->autoencoder().architecture();
  const io::Dataset& latents = latents_.emplace(
      archive_.is_users_own() ? open_users_latents(file, architecture)
                              : io::Dataset({.paths = {file}, .fields = {fmt::format("/{}", latent_data_set)}}));
  const Extent covered = each_axis([&](int axis) { return latents.common_extent()[axis] * architecture.stride[axis]; });
  attributes.emplace("field_shape", to_string(space_axes(architecture.is_dense() ? architecture.dense_field : covered,
                                                         architecture.dimensions)));
  std::vector<Index> axes;
  try {
    sizes("", "", axes, "").set({attributes["field_shape"]});
  } catch (const InputError&) {
    axes.clear();
  }
  require(std::ssize(axes) == architecture.dimensions && std::ranges::max(axes) < Index{1} << 40,
          "{} is damaged: its field_shape is '{}'.", file, attributes["field_shape"]);

  fields_ = Shape::of(latents.size(), extent_from(axes), architecture.channels);
  const Shape expected = nn::latent_shape_of(
      architecture, fields_, nn::wrapped_in_latent(architecture, fields_.space(), latents.common_extent()));
  require(Shape::of(fields_.n, latents.common_extent(), std::ssize(latents.channels())) == expected,
          "{}: the shape of /latent does not fit this model, which makes {} channels of {} from fields of {}.", file,
          expected.c, whorl::to_string(expected.space(), architecture.dimensions), attributes["field_shape"]);
  // Latents that a user wrote, as from a reduced-order model, may lack the other attributes.
  attributes.merge(
      Origin{.channels = model_->channels,
             .letters = model_->space_letters.empty() ? &"zyx"[3 - architecture.dimensions] : model_->space_letters}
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

void EncodedFile::decode(Range samples, const Work& work, io::FieldSink* sink) const {
  if (const std::optional<codec::CodedFile>& stream = archive_.stream())
    stream->decode(model_, samples, work.group, sink);
  if (!latents_) return;
  std::optional<LatentSink> physical;
  work.group.on_root([&] {
    std::optional<io::detail::InvalidCells> mask;
    if (std::optional<std::string> bytes = archive_.attachment(attachment::mask)) {
      const std::optional<io::detail::SourceFiles> sources = archive_.sources();
      const bool has_types = sources && sources->shape == fields_;
      mask.emplace(std::move(*bytes), fields_, has_types ? std::optional(sources->types) : std::nullopt,
                   archive_.file());
    }
    physical.emplace(*sink, model_->normalization, std::move(mask), work.types, samples.first);
  });
  nn::Coding{.model = *model_,
             .device = work.device,
             .group = work.group,
             .tile = work.tile,
             .decodes_normalized = true,
             .parameter_prefix = archive_.is_users_own() ? "" : parameter_group}
      .decode(latents_->subset(samples), fields_.space(), physical ? &*physical : nullptr);
}

}  // namespace whorl::workflows
