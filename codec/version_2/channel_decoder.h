// The entropy decoding of quantised channels.
#pragma once

#include <whorl/codec/version_2/binary_decoder.h>
#include <whorl/codec/version_2/quantizer.h>

namespace whorl::codec::version_2 {

/// A residual's context is the magnitude of the neighbouring residuals. Version 1 holds only float32.
std::vector<QuantizedChannel> read_channels(BinaryDecoder& decoder, const Shape& shape, int version);

}  // namespace whorl::codec::version_2
