// Cutting a field that is too large for an autoencoder into overlapping tiles.
#pragma once

#include <whorl/io/select/gather.h>
#include <whorl/nn/models/autoencoder.h>

namespace whorl::nn {

/// A field's latent, cut into tiles. Each tile is computed with a margin that is then dropped, so there are no seams.
struct Tiling {
  Extent field;
  Extent stride;
  io::AxisSet periodic{};  ///< Margins wrap round these axes.
  Index margin = 0;        ///< In latent cells.
  Extent size = latent();  ///< A tile's size without its margin, in latent cells.

  Extent latent() const {
    return each_axis([this](int axis) { return divide_up(field[axis], stride[axis]); });
  }
  Index count() const;

  /// These return a tile's latent cells, without and with its margin.
  io::Box interior(Index tile) const;
  io::Box with_margin(Index tile) const;
  /// Returns a box of the size of the largest tile with its margin.
  io::Box largest() const;
  /// Returns the cells of the field that a box of latent cells covers. A margin that wraps lies outside the field.
  io::Box in_field(const io::Box& latent) const;
  /// Returns the stored cells to read for that box. The field is padded to a multiple of the stride before it wraps.
  io::detail::CellIndices picks_in_field(const io::Box& latent) const;

  /// Sets the tiles' size in cells of the field, rounded up to whole latent cells and limited to the field's size.
  void resize(const Extent& cells);
  /// Halves the tiles' longest side that has at least `shortest` latent cells. Returns false if no side has.
  bool halve(Index shortest);

  /// Whether margins wrap round this axis. If one tile spans a periodic axis, the model wraps it by itself.
  bool wraps(int axis) const { return periodic[axis] && size[axis] < latent()[axis]; }
};

}  // namespace whorl::nn
