#include <whorl/core/check.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/workflows/archive/archive_models.h>
#include <whorl/workflows/archive/load_model.h>
#include <whorl/workflows/runs/kept_models.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/support/output_paths.h>

#include <set>
#include <thread>

namespace whorl::workflows {
namespace {

bool holds_model(const std::filesystem::path& file, const std::string& fingerprint) {
  try {
    return std::filesystem::exists(file) && nn::TrainedModel::load(file).fingerprint() == fingerprint;
  } catch (const InputError&) {
    return false;
  }
}

void add_model_files(const std::filesystem::path& folder, Words& files) {
  const std::size_t length = model_file_name(std::string(16, '0')).size();
  std::error_code unreadable;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, unreadable)) {
    const std::string name = file.filename();
    if (name.size() == length && name.starts_with("model-") && name.ends_with(".safetensors")) files.push_back(file);
  }
}

}  // namespace

std::string model_file_name(const std::string& fingerprint) { return fmt::format("model-{}.safetensors", fingerprint); }

bool is_in_folder(const nn::TrainedModel& model, const std::filesystem::path& folder) {
  const std::string fingerprint = model.fingerprint();
  return holds_model(folder / model_file_name(fingerprint), fingerprint);
}

void store_in_folder(const nn::TrainedModel& model, const std::filesystem::path& folder) {
  const std::string fingerprint = model.fingerprint();
  const std::filesystem::path file = folder / model_file_name(fingerprint);
  make_out_folder(folder);
  // Another job that adds other files to the folder may be writing the same model.
  for (int tries_left = 20; !holds_model(file, fingerprint); --tries_left) {
    try {
      model.save(file);
      return;
    } catch (const InputError&) {
      if (tries_left == 0) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

Words ModelFinder::files_to_try(const Archive& archive) const {
  namespace fs = std::filesystem;
  Words files;
  const std::string name = model_file_name(archive.model_fingerprint());
  // Version 1 has other fingerprints, so a later encode into its folder has stored its model under another name.
  const bool is_version_1 = archive.attribute(io::detail::version_attribute) == "1";
  // The archive may be a symbolic link into its folder.
  for (fs::path place : {fs::absolute(archive.file()).lexically_normal(), fs::canonical(archive.file())}) {
    while (place.has_relative_path() && name.find('/') == std::string::npos) {
      place = place.parent_path();
      files.push_back(place / name);
      if (is_version_1) add_model_files(place, files);
    }
  }
  if (!run_.empty()) files.push_back(model_file_of(run_));
  if (fs::is_directory(run_)) {
    files.insert(files.end(), {fs::path(run_) / name, RunFolder(run_).best()});
    std::ranges::copy(kept_models(run_), std::back_inserter(files));
  }
  std::set<fs::path> seen;
  std::erase_if(files, [&](const std::string& file) {
    std::error_code absent;
    return !fs::is_regular_file(file, absent) || !seen.insert(fs::canonical(file)).second;
  });
  return files;
}

const nn::TrainedModel* ModelFinder::find(const Archive& archive) {
  if (!archive.needs_model()) return nullptr;
  const std::string fingerprint = archive.model_fingerprint();
  Words faults;
  const auto try_model = [&](const std::function<std::optional<nn::TrainedModel>()>& load) {
    if (by_fingerprint_.contains(fingerprint)) return;
    try {
      std::optional<nn::TrainedModel> model = load();
      if (model && archive.is_encoded_by(*model)) by_fingerprint_.emplace(fingerprint, std::move(*model));
    } catch (const InputError& fault) {
      faults.emplace_back(fault.what());
    }
  };
  try_model([&]() -> std::optional<nn::TrainedModel> {
    const std::string weights = archive.embedded_model();
    if (weights.empty()) return std::nullopt;
    return nn::TrainedModel::from(io::parse_safetensors(weights, archive.file()), archive.file(), device_, precision_);
  });
  for (const std::string& file : by_fingerprint_.contains(fingerprint) ? Words() : files_to_try(archive))
    try_model([&] { return std::optional(load_model(file, device_, precision_, {})); });

  const auto found = by_fingerprint_.find(fingerprint);
  if (found == by_fingerprint_.end()) refuse(archive, faults);
  for (const std::string& fault : faults)
    warnings_.push_back(fmt::format("Warning: {} Another copy of the model is used.", fault));
  return &found->second;
}

void ModelFinder::refuse(const Archive& archive, const Words& faults) const {
  if (!faults.empty()) throw InputError(faults.front());
  const std::string& file = archive.file();
  if (const std::string name = archive.attribute(model_file_attribute); !name.empty()) {
    fail<InputError>(
        "{} needs the file {}, which lies at the top of the folder into which it was encoded. Copy that file beside "
        "it, or name it before the archive.",
        file, name);
  }
  require(!run_.empty() || !archive.is_users_own(), "{} holds only latents. Name the run of their model before it.",
          file);
  require(!run_.empty(), "{} was encoded without a copy of its model. Name its run's folder before the archive.", file);
  load_model(run_, device_, precision_, {});  // says why there is no such run
  fail<InputError>(
      "{} holds no copy of its model. It was encoded by another model than that of {}, or by this run before it was "
      "trained further. Decode it with that model, whose fingerprint is {}.",
      file, run_, archive.model_fingerprint());
}

}  // namespace whorl::workflows
