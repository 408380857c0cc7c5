// Codes the channels of a block from coarse to fine, as SZ3 does: each level interpolates its odd cells from the even
// ones that are already restored, and codes the errors.
#pragma once

#include <whorl/codec/multiscale/band_coder.h>

#include <deque>

namespace whorl::codec {

template <class Coder>
class PyramidCoder {
 public:
  /// Codes the plan. The decoder reads it, and needs neither `plan` nor `goal`.
  PyramidCoder(Coder& coder, const GridIndex& size, const Plan& plan = {}, Goal goal = {});

  /// Codes the next channel, and returns the values that the decoder gets. With the goal of a largest error, they are
  /// within half a step, apart from the rounding of floats.
  Grid code(const Field& field);

 private:
  struct Level {
    int axis;
    GridIndex size;    ///< Of its even and odd cells together.
    GridAxes related;  ///< The axes along which cells have neighbours.
    Layout layout;     ///< Of the even cells, and of the odd ones.
    bool is_rough;
    bool shrinks;  ///< Whether the next coarser level has a smaller step.
    float step;    ///< As a share of the field's.
    Index frames;  ///< How many of the field's frames one index in time stands for.
  };
  struct Halves;

  std::vector<Halves> split(const Field& field) const;
  static std::vector<float> steps_of(const Level& level, const Field& field);
  Grid code_coarsest(const Field& field, const Grid& coarsest);
  Layout layout_before(std::size_t level) const { return level > 0 ? levels_[level - 1].layout : Layout(size_); }

  Coder& coder_;
  GridIndex size_;
  Goal goal_;
  std::vector<Level> levels_;
  float coarsest_step_ = 1;
  BandCoder<Coder> bands_;
  NumberCoder coarsest_;
  std::deque<std::vector<CodedBand>> channels_;  // the latest first
};

}  // namespace whorl::codec
