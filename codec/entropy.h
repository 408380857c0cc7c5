#pragma once

#include <whorl/codec/quantizer.h>
#include <whorl/codec/range_coder.h>

namespace whorl::codec {

/// Stores quantised channels in few bits, or fetches them. A cell's steps are coded at odds that depend on how large
/// its neighbours' were.
void write_channels(RangeEncoder& coder, const Shape& shape, std::vector<QuantizedChannel> channels);
std::vector<QuantizedChannel> read_channels(RangeDecoder& coder, const Shape& shape);

}  // namespace whorl::codec
