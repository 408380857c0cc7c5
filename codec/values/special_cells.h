// The cells of a channel that are stored as they are: NaN, fill values and the like. They are holes to the predictor.
#pragma once

#include <whorl/codec/entropy/integer_coder.h>
#include <whorl/codec/grid/grid.h>
#include <whorl/io/support/stored_type.h>

namespace whorl::codec {

struct SpecialCells {
  Grid holes;                           ///< 1 in each special cell. Empty if there is none.
  std::vector<io::StoredValue> values;  ///< In the order of the cells.

  /// Makes `holes` a grid of zeros, unless it is a grid already.
  void prepare(const GridIndex& size);
};

/// Codes the special cells of a block's channels. A mask that repeats from frame to frame, or from channel to channel,
/// costs next to nothing.
template <class Coder>
class SpecialCellCoder {
 public:
  SpecialCellCoder(Coder& coder, const GridIndex& size) : coder_(coder), size_(size) {}

  void code(SpecialCells& cells);

 private:
  void code_holes(Grid& holes);
  void code_values(std::vector<io::StoredValue>& values);

  Coder& coder_;
  GridIndex size_;
  Grid earlier_;  // the holes of the latest channel that had any
  std::array<SymbolTable<4>, 4> rows_;
  std::vector<SymbolTable<2>> cells_;
  NumberCoder repeats_;
  NumberCoder changes_;
  io::StoredValue last_ = 0;
};

}  // namespace whorl::codec
