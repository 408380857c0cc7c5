#pragma once

#include <whorl/codec/entropy/range_coder.h>
#include <whorl/codec/predict/quantizer.h>

namespace whorl::codec {

/// Stores quantised channels in few bits, or fetches them. A cell's steps are coded at bit model that depend on how
/// large its neighbours' were.
void write_channels(RangeEncoder& coder, const Shape& shape, std::vector<QuantizedChannel> channels);
std::vector<QuantizedChannel> read_channels(RangeDecoder& coder, const Shape& shape);

}  // namespace whorl::codec
