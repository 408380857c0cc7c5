// Writes archives, all with the same model and settings.
#pragma once

#include <whorl/codec/archive/coded_writer.h>
#include <whorl/workflows/archive/encoded_file.h>
#include <whorl/workflows/archive/omissions.h>
#include <whorl/workflows/archive/requested_error.h>
#include <whorl/workflows/data/out_folder.h>

namespace whorl::workflows {

/// Returns each input file's name in an archive: its path below the folder that holds them all.
std::map<std::string, std::string> stored_names(const io::Dataset& data, const std::optional<FolderPlan>& plan);

struct Encoder {
  const nn::TrainedModel* model;  ///< Null without a run.
  Device device;
  std::optional<Extent> tile;
  RequestedError error;
  bool embeds_model;
  bool wants_all_components;  ///< Whether the run chose among the components, rather than the user.
  std::map<std::string, std::string> names;
  Remarks files_left_out;     ///< In a folder, only the first archive records them.
  bool may_use_model = true;  ///< Whether a coded archive may.
  std::string model_file;     ///< The name of the model's file in the folder, once that has been written.

  /// Whether the archives can hold the model's latent at all.
  bool can_use_model() const;

  codec::CodedWriter coded_writer(const io::Dataset& data, const dist::Group& group) const;

  /// Writes a coded archive if an error is asked for, and else plain latents.
  void write(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
             codec::Texts attributes) const;

  /// Returns the job that writes one archive of a folder.
  FileJob job_for(const FilePart& part) const;

  /// Returns a text that differs if a folder's finished archives were made in another way.
  std::string settings_key(const std::string& fingerprint, const io::Dataset& data, std::string_view embedding) const;

 private:
  void write_latents(const io::Dataset& data, const dist::Group& group, const std::filesystem::path& file,
                     const Origin& origin, codec::Texts attributes, io::Attachments attachments) const;
};

}  // namespace whorl::workflows
