// The entropy coding of quantised channels.
#pragma once

#include <whorl/codec/entropy/range_coder.h>
#include <whorl/codec/predict/quantizer.h>

namespace whorl::codec {

/// Encode and decode quantised channels. A residual's context is the magnitude of the neighbouring residuals.
void write_channels(RangeEncoder& coder, const Shape& shape, std::vector<QuantizedChannel> channels);
std::vector<QuantizedChannel> read_channels(RangeDecoder& coder, const Shape& shape);

}  // namespace whorl::codec
