// Codes the last digits of values whose tolerance is finer than the multiscale coder can resolve.
#pragma once

#include <whorl/codec/values/channel.h>

namespace whorl::codec {

/// Moves each restored value by a whole number of steps, to within its tolerance. Where a float's own spacing is near
/// the tolerance or above it, the step is that spacing, and the value becomes exact.
template <class Coder>
void refine(Coder& coder, IntegerCoder& integers, const Channel& channel, std::vector<io::StoredValue>& restored);

}  // namespace whorl::codec
