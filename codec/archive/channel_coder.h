// The entropy coding of quantised channels.
#pragma once

#include <whorl/codec/entropy/range_coder.h>
#include <whorl/codec/predict/quantizer.h>

namespace whorl::codec {

/// Encode and decode quantised channels in a version of the format. A residual's context is the magnitude of the
/// neighbouring residuals. Version 1 holds only float32.
void write_channels(RangeEncoder& coder, const Shape& shape, std::vector<QuantizedChannel> channels, int version);
std::vector<QuantizedChannel> read_channels(RangeDecoder& coder, const Shape& shape, int version);

}  // namespace whorl::codec
