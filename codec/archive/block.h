// Encodes and decodes one block of an archive. A block is a box of one sample, and is independent of all other blocks.
// It holds the model's latent, if the model is used, and then the quantised residual of every value.
#pragma once

#include <whorl/codec/predict/exact_decoder.h>

namespace whorl::codec {

struct Block {
  io::Box box;
  std::vector<double> values;  ///< The physical values, channels last.
  std::vector<float> latent;   ///< The encoder's output for the box. Empty if the model is not used.
};

class BlockCoder {
 public:
  /// `bounds` and `latent_bounds` hold an absolute error bound for each channel of the field and of the latent. If
  /// `latent_bounds` is empty, the model is not used and may be null.
  BlockCoder(const nn::TrainedModel* model, std::vector<double> bounds, std::vector<double> latent_bounds);

  std::string encode(const Block& block) const;

  /// Verifies the bytes' CRC before decoding, and the values' hash afterwards. `source` names the block in errors.
  std::vector<float> decode(std::string_view bytes, const io::Box& box, const std::string& source) const;

 private:
  std::vector<double> bounds_;
  std::vector<double> latent_bounds_;
  std::optional<ExactDecoder> decoder_;
};

/// Returns the latent's error bounds that make `blocks` smallest, or none if they are smallest without the model. A
/// coarser latent takes fewer bytes, but leaves larger residuals.
std::vector<double> choose_latent_bounds(const nn::TrainedModel& model, const std::vector<double>& bounds,
                                         std::span<const Block> blocks);

}  // namespace whorl::codec
