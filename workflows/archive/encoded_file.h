// The archives that `encode` writes and `decode` reads. They hold either plain latents or a coded stream.
#pragma once

#include <whorl/codec/archive/coded_file.h>
#include <whorl/io/restore/source_files.h>

namespace whorl::workflows {

inline constexpr const char* latent_data_set = "latent";
/// The group in a file of plain latents that holds each parameter of each sample.
inline constexpr const char* parameter_group = "/parameters/";

/// The names of the byte strings that an archive may hold beside its fields.
namespace attachment {
inline constexpr const char* model = "model";  ///< Only with plain latents. A stream has its own place for the model.
inline constexpr const char* sources = "sources";
inline constexpr const char* left_out = "left_out";
inline constexpr const char* times = "times";
inline constexpr const char* mask = "mask";  ///< Only with plain latents.
}  // namespace attachment

/// The attribute of an archive whose model lies in its folder. It holds that file's name.
inline constexpr const char* model_file_attribute = "model_file";

/// What /fields needs to know of the encoded fields.
struct Origin {
  std::vector<std::string> channels;
  std::string letters;  ///< Of the space axes, in stored order.
  io::Coordinates coordinates;
  std::vector<io::FieldPart> layout;  ///< The original data sets, in a folder of archives of version 1.

  /// Returns the channels and letters as attributes. Each kind of file stores the coordinates in its own way.
  codec::Texts to_texts() const;
};

/// Returns the attributes that tie a file of plain latents to its model and to the size of its fields.
codec::Texts latent_attributes(const nn::TrainedModel& model, const Extent& field_size,
                               const io::Coordinates& coordinates);

/// Returns the attachments that describe the data apart from its values.
codec::Texts attachments_for(const io::Dataset& data, const io::detail::SourceFiles::Request& request);

/// An archive of either kind, before its model is known.
class Archive {
 public:
  explicit Archive(std::string file);

  const std::string& file() const { return file_; }
  const std::optional<codec::CodedFile>& stream() const { return stream_; }
  /// Returns an attribute of the root, or an empty string.
  std::string attribute(const std::string& name) const;

  /// Whether this is just a data set /latent, which a user has written.
  bool is_users_own() const { return is_users_own_; }
  bool needs_model() const { return !stream_ || stream_->manifest().needs_model(); }
  std::string model_fingerprint() const { return stream_ ? stream_->manifest().model : attribute("model"); }
  bool is_encoded_by(const nn::TrainedModel& model) const;
  /// Returns the model that the file itself holds, as safetensors, or an empty string.
  std::string embedded_model() const;
  /// Returns what that takes in the file.
  Index model_bytes() const { return stream_ ? stream_->manifest().model_bytes : std::ssize(embedded_model()); }

  std::optional<std::string> attachment(const std::string& name) const;
  /// Returns the size of the attachments that describe the source files.
  Index metadata_bytes() const;
  /// Returns nothing for version 1, and for latents that a user wrote.
  std::optional<io::detail::SourceFiles> sources() const;

  /// Reads the whole file, and throws an InputError unless it matches its checksums.
  void verify() const;

 private:
  std::string file_;
  std::optional<codec::CodedFile> stream_;
  codec::Texts attributes_;
  bool is_users_own_ = false;
};

/// An archive with its model, opened for decoding.
class EncodedFile {
 public:
  /// Refuses a file that another model encoded. `model` may be null if the file needs no model.
  EncodedFile(const Archive& archive, const nn::TrainedModel* model);

  /// Returns the shape of all the decoded fields.
  const Shape& fields() const { return fields_; }
  io::FieldType field_type() const;
  const Origin& origin() const { return origin_; }
  /// Returns the samples' times, or nothing if the source had none.
  std::vector<double> times(Range samples) const;

  struct Work {
    Device device;
    dist::Group group;
    std::optional<Extent> tile;
    /// If set, plain latents reach the sink in these types, with the source's own values in the masked cells. Otherwise
    /// they are physical values, with NaN there.
    const io::StoredTypes* types = nullptr;
  };

  /// Decodes on all ranks of the group. Only the root passes a sink, which is committed at the end.
  void decode(Range samples, const Work& work, io::FieldSink* sink) const;

 private:
  codec::Texts open_latents(const std::string& file);
  void read_origin(codec::Texts texts, const std::string& file);

  const Archive& archive_;
  const nn::TrainedModel* model_;
  Shape fields_;
  Origin origin_;
  std::optional<io::Dataset> latents_;
};

}  // namespace whorl::workflows
