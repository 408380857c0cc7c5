// What `encode` writes and `decode` reads: plain latents, or a stream with a bound on the error.
#pragma once

#include <whorl/codec/archive/bounded_file.h>

namespace whorl::workflows {

inline constexpr const char* latent_data_set = "latent";
inline constexpr const char* model_data_set = "model";

/// What `decode` needs to give fields their places and names back.
struct Origin {
  std::vector<std::string> channels;
  std::string letters;
  io::Coordinates coordinates;
  std::vector<io::FieldPart> layout;  ///< Empty if the file does not say.

  /// All but the coordinates, which each kind of file stores in its own way.
  codec::Texts to_texts() const;
};

codec::Texts latent_attributes(const nn::TrainedModel& model, const Extent& field_size,
                               const io::Coordinates& coordinates);

class EncodedFile {
 public:
  /// Refuses one from another model. That may be null for a file that needs none.
  EncodedFile(const std::string& file, const nn::TrainedModel* model);

  const Shape& fields() const { return fields_; }
  const Origin& origin() const { return origin_; }

  struct Work {
    Device device;
    dist::Group group;
    std::optional<Extent> tile;
  };

  /// Only the root has a writer, and commits it.
  void decode(Range samples, const Work& work, io::FieldWriter* writer) const;

 private:
  codec::Texts open_latents(const std::string& file);
  void read_origin(codec::Texts texts, const std::string& file);

  const nn::TrainedModel* model_;
  Shape fields_;
  Origin origin_;
  std::optional<io::Dataset> latents_;
  std::optional<codec::BoundedFile> stream_;
};

/// False for a stream in which the latent was left out.
bool needs_model(const std::string& file);

/// The safetensors that `--embed-model` put in a file of either kind, or nothing.
std::string embedded_model(const std::string& file);

/// The attribute `channels` of files in physical units.
codec::Texts channel_attributes(const std::vector<std::string>& channels);

}  // namespace whorl::workflows
