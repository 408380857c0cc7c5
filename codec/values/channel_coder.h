// Codes the stored values of a block's channels.
#pragma once

#include <whorl/codec/multiscale/pyramid.h>
#include <whorl/codec/values/channel.h>

namespace whorl::codec {

/// Returns what the multiscale coder takes of a channel: its values less their `estimate`, in steps of the first frame.
/// The estimate is empty, or has each cell's physical value.
Field field_of(const Channel& channel, std::span<const double> estimate);

/// A channel's code holds its special cells, its header, its multiscale code, any refinement, and last the values that
/// the encoder found wrong after all that. So no safety margin has to cover the worst case.
template <class Coder>
class ChannelCoder {
 public:
  /// Without a `pyramid`, the estimates are the values.
  ChannelCoder(Coder& coder, const GridIndex& size, PyramidCoder<Coder>* pyramid)
      : coder_(coder), pyramid_(pyramid), special_cells_(coder, size) {}

  /// Returns the restored values. The encoder passes `field_of` the channel. The decoder passes a channel with only its
  /// type and size, and an empty field.
  std::vector<io::StoredValue> code(Channel& channel, std::span<const double> estimate, Field field);

 private:
  void code_header(Channel& channel);
  void code_corrections(const Channel& channel, std::vector<io::StoredValue>& restored);

  Coder& coder_;
  PyramidCoder<Coder>* pyramid_;
  SpecialCellCoder<Coder> special_cells_;
  std::optional<IntegerCoder> refinements_;
  NumberCoder levels_;
  NumberCoder gaps_;
  NumberCoder corrections_;
};

}  // namespace whorl::codec
