// A block is a box of one sample, coded on its own: its latent, if the model helps, and then all its values.
#pragma once

#include <whorl/codec/predict/exact_decoder.h>

namespace whorl::codec {

struct Block {
  io::Box box;
  std::vector<double> values;  ///< Physical, channels last.
  std::vector<float> latent;
};

class BlockCoder {
 public:
  /// The latent is quantised within its own bounds, one for each channel. Without any, the model is not used, and may
  /// be null.
  BlockCoder(const nn::TrainedModel* model, std::vector<double> bounds, std::vector<double> latent_bounds);

  std::string encode(const Block& block) const;

  /// Checks the bytes before, and the values after. `source` names the block in errors.
  std::vector<float> decode(std::string_view bytes, const io::Box& box, const std::string& source) const;

 private:
  std::vector<double> bounds_;
  std::vector<double> latent_bounds_;
  std::optional<ExactDecoder> decoder_;
};

/// Those with which these blocks take the fewest bytes, which may be none. A coarse latent leaves more to the values.
std::vector<double> choose_latent_bounds(const nn::TrainedModel& model, const std::vector<double>& bounds,
                                         std::span<const Block> blocks);

}  // namespace whorl::codec
