// The files that `encode` writes and `decode` reads. They hold either plain latents or an error-bounded stream.
#pragma once

#include <whorl/codec/archive/bounded_file.h>

namespace whorl::workflows {

inline constexpr const char* latent_data_set = "latent";
inline constexpr const char* model_data_set = "model";

/// Where the encoded fields came from, so that `decode` can restore their names, axes and coordinates.
struct Origin {
  std::vector<std::string> channels;
  std::string letters;  ///< Of the space axes, in stored order.
  io::Coordinates coordinates;
  std::vector<io::FieldPart> layout;  ///< The original data sets. Empty if the file does not record them.

  /// Returns all but the coordinates as attributes. Each kind of file stores those in its own way.
  codec::Texts to_texts() const;
};

/// Returns the attributes that tie a file of plain latents to its model and to the size of its fields.
codec::Texts latent_attributes(const nn::TrainedModel& model, const Extent& field_size,
                               const io::Coordinates& coordinates);

/// An encoded file of either kind, opened for decoding.
class EncodedFile {
 public:
  /// Refuses a file that another model encoded. `model` may be null if the file needs no model.
  EncodedFile(const std::string& file, const nn::TrainedModel* model);

  /// Returns the shape of all the decoded fields.
  const Shape& fields() const { return fields_; }
  const Origin& origin() const { return origin_; }

  struct Work {
    Device device;
    dist::Group group;
    std::optional<Extent> tile;
  };

  /// Decodes on all ranks of the group. Only the root passes a writer, which is committed at the end.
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

/// Returns whether decoding the file takes a model. Only a stream whose latent was left out does not.
bool needs_model(const std::string& file);

/// Returns the model that `EncodeOptions::embed_model` stored in the file, as safetensors, or an empty string.
std::string embedded_model(const std::string& file);

}  // namespace whorl::workflows
