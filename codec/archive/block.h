// Encodes and decodes one block of an archive. A block is a box of one sample, and is independent of all other blocks.
// It holds the model's latent, if the model is used, and then the quantised residual of every value.
#pragma once

#include <whorl/codec/predict/bound_check.h>
#include <whorl/codec/predict/exact_decoder.h>

namespace whorl::codec {

struct Block {
  io::Box box;
  std::vector<io::StoredType> types;    ///< The type of each channel.
  std::vector<io::StoredValue> values;  ///< Channels last.
  std::vector<float> latent;            ///< The encoder's output for the box. Empty if the model is not used.
};

struct CodedBlock {
  std::string bytes;
  Precision precision = Precision::float32;  ///< The decoded values keep their bounds when they are rounded to this.
};

class BlockCoder {
 public:
  /// `bounds` and `latent_bounds` hold an absolute error bound for each channel of the field and of the latent. If
  /// `latent_bounds` is empty, the model is not used and may be null.
  BlockCoder(const nn::TrainedModel* model, std::vector<double> bounds, std::vector<double> latent_bounds);

  CodedBlock encode(const Block& block) const;

  /// Verifies the bytes' CRC before decoding, and the values' hash afterwards. `source` names the block in errors.
  std::vector<io::StoredValue> decode(std::string_view bytes, const io::Box& box, std::span<const io::StoredType> types,
                                      const std::string& source, int version) const;

 private:
  std::vector<double> bounds_;
  std::vector<double> latent_bounds_;
  std::vector<io::StoredType> latent_types_;
  std::optional<ExactDecoder> decoder_;
};

/// Returns stored float32 values as floats.
std::vector<float> to_floats(std::span<const io::StoredValue> values);

struct LatentChoice {
  std::vector<double> bounds;  ///< Empty if the latent saves nothing.
  double saved_bytes = 0;      ///< Compared with leaving the latent out. The model's own size does not count.
};

/// Returns the latent's error bounds that make `blocks` smallest. A coarser latent takes fewer bytes, but leaves larger
/// residuals.
LatentChoice choose_latent_bounds(const nn::TrainedModel& model, const std::vector<double>& bounds,
                                  std::span<const Block> blocks);

}  // namespace whorl::codec
