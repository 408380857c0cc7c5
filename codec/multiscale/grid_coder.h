// The entropy coding of a grid of integers, row by row.
#pragma once

#include <whorl/codec/entropy/integer_coder.h>
#include <whorl/codec/grid/grid.h>
#include <whorl/codec/grid/rows.h>

#include <span>

namespace whorl::codec {

/// Predicts an integer's magnitude as a weighted sum of hints, such as its neighbours' magnitudes. The encoder and the
/// decoder both learn the weights as they go, so none are stored.
struct MagnitudeModel {
  static constexpr int outer_hints = 4;  ///< The slots for hints from other grids.
  static constexpr int own_hints = 20;

  std::array<float, outer_hints + own_hints> weights{};  ///< 0 for a hint that has not been used yet.
  float constant = 0.05F;
};

/// The adaptive tables that all grids of a block share.
struct GridTables {
  IntegerCoder integers;
  std::array<SymbolTable<2>, 8> zero_runs;  ///< By the octave of the run's expected magnitudes.
};

class GridCoder {
 public:
  /// A grid of this layout that tells how large the integers are. `weight` is the one to start with.
  struct Hint {
    int slot;
    const float* values;
    float weight;
  };

  /// Cells have neighbours along the `related` axes. `holes` is empty, or is not 0 in each cell that has no integer.
  GridCoder(const GridIndex& size, const Layout& layout, const GridAxes& related, std::span<const Hint> hints,
            const Grid& holes, MagnitudeModel& model, GridTables& tables);

  /// Comes before `code_row`. Returns the row's expected magnitudes, as far as the other rows tell them.
  const float* start_row(const GridIndex& row);

  /// Encodes or decodes the row's integers, which are held in floats. Those of holes are 0.
  template <class Coder>
  void code_row(Coder& coder, float* integers);

  Grid take_magnitudes() { return std::move(magnitudes_); }

 private:
  template <class Coder>
  void code_cells(Coder& coder, float* integers, Index first, Index end);
  void observe_row();
  void update_weights();

  Grid magnitudes_;
  const Grid& holes_;
  MagnitudeModel& model_;
  GridTables& tables_;
  std::vector<Term> terms_;  // the first two are in the row itself
  std::vector<int> slots_;
  std::vector<float> sums_;
  Index offset_ = 0;
  Index rows_ = 0;

  // For each hint, its products with the observed and with the predicted magnitudes. The constant is last.
  std::vector<float> observed_;
  std::vector<float> predicted_;
  float evidence_ = 0;
  float earlier_evidence_ = 0;
};

}  // namespace whorl::codec
