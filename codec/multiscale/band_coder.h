// Codes a band: the errors of one level's interpolation, in one channel and in units of the step.
#pragma once

#include <whorl/codec/multiscale/grid_coder.h>
#include <whorl/codec/multiscale/plan.h>

namespace whorl::codec {

/// What the decoder knows of a band beforehand. All its grids have one layout.
struct Band {
  int axis = 0;        ///< Of the interpolation.
  GridAxes related{};  ///< The axes along which cells have neighbours.
  bool is_whole = false;
  Grid curvature;     ///< Of the interpolation.
  Grid interpolated;  ///< Of a rough level, whose errors are those from the mean. Otherwise it is empty.
  Grid holes;
  Grid coarser_magnitudes;
};

/// What later bands use of a band that has been coded.
struct CodedBand {
  Grid errors;
  Grid magnitudes;  ///< Of the integers that were coded, and blurred.
};

/// Predicts each error as a weighted sum of nearby values that are known, and codes the rest as a whole number. The
/// encoder fits the weights to each band, and stores them.
template <class Coder>
class BandCoder {
 public:
  BandCoder(Coder& coder, Goal goal) : coder_(coder), goal_(goal) {}

  /// `earlier` has the same level's bands of up to two channels before this one, the nearest first. Only the encoder
  /// gives the `target`.
  CodedBand code(const Band& band, std::span<const CodedBand* const> earlier, const Grid& target);

 private:
  /// The terms whose values are known before a row starts, and the weights of the two cells just before in the row.
  struct Prediction {
    std::vector<Term> terms;
    float last = 0;
    float second_last = 0;
  };

  Prediction code_prediction(const Band& band, std::span<const CodedBand* const> earlier, const Grid& errors,
                             const Grid& target);

  Coder& coder_;
  Goal goal_;
  GridTables tables_;
  std::array<MagnitudeModel, grid_axes + 1> models_;  // for each axis, and for the rough levels
  SymbolTable<16> fraction_bits_;
  std::array<NumberCoder, 3> weights_;  // for each kind of reference
};

}  // namespace whorl::codec
