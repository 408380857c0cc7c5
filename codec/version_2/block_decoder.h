// Decodes the blocks of archives of versions 1 and 2. Such a block is a box of one sample. It holds the model's latent,
// if the model is used, and then the quantised residual of every value.
#pragma once

#include <whorl/codec/learned/exact_decoder.h>
#include <whorl/io/support/stored_type.h>

namespace whorl::codec::version_2 {

class BlockDecoder {
 public:
  /// `bounds` and `latent_bounds` hold an absolute error bound for each channel of the field and of the latent. If
  /// `latent_bounds` is empty, the model is not used and may be null.
  BlockDecoder(const nn::TrainedModel* model, std::vector<double> bounds, std::vector<double> latent_bounds,
               int version);

  /// Returns the stored values, channels last. `source` names the block in errors.
  std::vector<io::StoredValue> decode(std::string_view bytes, const io::Box& box, std::span<const io::StoredType> types,
                                      const std::string& source) const;

 private:
  std::vector<double> bounds_;
  std::vector<double> latent_bounds_;
  std::vector<io::StoredType> latent_types_;
  int version_;
  std::optional<ExactDecoder> decoder_;
};

/// Returns stored float32 values as floats.
std::vector<float> to_floats(std::span<const io::StoredValue> values);

}  // namespace whorl::codec::version_2
