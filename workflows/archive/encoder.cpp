#include <fmt/ranges.h>
#include <whorl/io/loading/conditions.h>
#include <whorl/io/restore/invalid_cells.h>
#include <whorl/nn/infer/coding.h>
#include <whorl/nn/models/latent_prior.h>
#include <whorl/workflows/archive/archive_models.h>
#include <whorl/workflows/archive/encoder.h>
#include <whorl/workflows/data/data_options.h>
#include <whorl/workflows/data/open_data.h>

namespace whorl::workflows {

std::map<std::string, std::string> stored_names(const io::Dataset& data, const std::optional<FolderPlan>& plan) {
  Words paths = data.selection().paths;
  if (plan) paths.push_back(plan->added.roots.front());
  Words files;
  for (const io::detail::Source& source : io::detail::sources_of(data)) files.push_back(source.file);
  const std::vector<std::filesystem::path> names = relative_names(files, paths);
  std::map<std::string, std::string> by_file;
  for (std::size_t i = 0; i < files.size(); ++i) by_file[files[i]] = names[i];
  return by_file;
}

bool Encoder::can_use_model() const {
  return model != nullptr && (!error.is_asked_for() || nn::has_prior(model->network->architecture()));
}

codec::CodedWriter Encoder::coded_writer(const io::Dataset& data, const dist::Group& group) const {
  return {.target = error.target_for(data, group),
          .model = may_use_model && can_use_model() ? model : nullptr,
          .device = device,
          .group = group,
          .tile = tile,
          .embeds_model = embeds_model};
}

void Encoder::write(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                    codec::Texts attributes) const {
  const Origin origin{.channels = data.channels(), .letters = data.space_letters(), .coordinates = group.agree_on([&] {
                        return common_coordinates(data);
                      })};
  codec::Texts attachments;
  group.on_root([&] {
    attachments = attachments_for(data, {.name_of = [&](const std::string& input) { return names.at(input); },
                                         .wants_all_components = wants_all_components,
                                         .files_left_out = data.range().first == 0 ? files_left_out : Remarks()});
  });
  if (!error.is_asked_for()) {
    write_latents(data, group, file, origin, std::move(attributes), {.bytes = std::move(attachments)});
    return;
  }
  coded_writer(data, group).write(data, file, origin.coordinates, origin.to_texts(), attributes, attachments);
}

void Encoder::write_latents(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                            const Origin& origin, codec::Texts attributes, io::Attachments attachments) const {
  const nn::Coding coding{.model = *model, .device = device, .group = group, .tile = tile};
  const Shape latents = coding.latent_shape(data);
  attributes.merge(latent_attributes(*model, data.extent(0), origin.coordinates));
  attributes.merge(origin.to_texts());
  std::unique_ptr<io::FieldWriter> writer;
  group.on_root([&] {
    if (embeds_model) attachments.bytes[attachment::model] = io::to_safetensors(model->to_tensors());
    for (const io::Parameter& parameter : model->network->architecture().task.conditioning.parameters) {
      const std::string& name = parameter.name;
      attachments.numbers[parameter_group + name.substr(name.starts_with('/') ? 1 : 0)] =
          io::detail::parameter_values(data, name);
    }
    std::string mask = io::detail::InvalidCells::find(data);
    if (!mask.empty()) attachments.bytes[attachment::mask] = std::move(mask);
    writer = std::make_unique<io::FieldWriter>(file, latent_data_set, latents, origin.letters, attributes, attachments,
                                               io::FieldFileOptions{.is_archive = true});
    attachments = {};
  });
  coding.encode(data, writer.get());
}

FileJob Encoder::job_for(const FilePart& part) const {
  const auto write_file = [this, part](const std::filesystem::path& file, codec::Texts attributes) {
    if (!model_file.empty()) attributes[model_file_attribute] = model_file;
    write(part.data, {}, file, std::move(attributes));
  };
  const auto version_1_keys = [this, part](const std::filesystem::path& file) {
    const Archive archive(file);
    if (model == nullptr || !archive.is_encoded_by(*model)) return Words();
    // A file without a model is finished only if none is wanted in it.
    Words keys{settings_key(archive.model_fingerprint(), part.data, "true")};
    if (!embeds_model) keys.push_back(settings_key(archive.model_fingerprint(), part.data, "false"));
    return keys;
  };
  return {.name = part.name,
          .inputs = files_of(part.data),
          .data = part.data,
          .write = write_file,
          .verify = [](const std::filesystem::path& file) { Archive(file).verify(); },
          .version_1_keys = version_1_keys};
}

std::string Encoder::settings_key(const std::string& fingerprint, const io::Dataset& data,
                                  std::string_view embedding) const {
  return fmt::format("{} {} {} {} {}{}{}", fingerprint, settings_key_of(data.selection()), error.absolute,
                     error.relative, embedding, model != nullptr ? model->application.periodic : "",
                     error.vrmse ? fmt::format(" vrmse {}", *error.vrmse) : "");
}

}  // namespace whorl::workflows
