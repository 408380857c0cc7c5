// The order in which a block's cells are coded, from coarse to fine.
#pragma once

#include <whorl/codec/grid/grid.h>

#include <span>

namespace whorl::codec {

/// Each level halves the grid along one axis, until one cell is left. A level holds the odd cells, and the coarser
/// levels hold the even ones.
struct Plan {
  struct Level {
    int axis;
    /// The next coarser level's step is smaller than this level's by so many 64ths. Coarse cells are worth more care,
    /// since the finer ones are predicted from them.
    int shrink;
    bool is_rough;  ///< Whether the values are like noise. Their mean then takes the place of the interpolation.
  };
  static constexpr int most_shrink = 23;

  bool relates_frames = false;  ///< Whether a cell is predicted from its neighbours in time too.
  std::vector<Level> levels;    ///< The finest first.
};

/// What a code is to achieve with the fewest bytes.
enum class Goal : std::uint8_t { largest_error, mean_error };

/// One channel of a block, as the multiscale coder takes it.
struct Field {
  Grid values;               ///< Only for the encoder. They are within 2^18 steps of 0.
  Grid holes;                ///< Empty, or not 0 in each cell that has no value.
  std::vector<float> steps;  ///< The quantisation step of each frame.
  bool is_whole = false;     ///< Whether the values are whole numbers, which the steps of 1 restore exactly.
};

/// Returns a plan that suits a sample of the fields' cells. Only the encoder does this, so no archive depends on it.
Plan plan_for(std::span<const Field> fields, Goal goal);

}  // namespace whorl::codec
