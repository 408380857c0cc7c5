#pragma once

#include <whorl/io/select/gather.h>
#include <whorl/nn/models/autoencoder.h>

namespace whorl::nn {

/// A field's latent, cut into tiles. Each is computed with a margin that is then dropped, so there are no seams.
struct Tiling {
  Extent field;
  Extent stride;
  io::AxisSet periodic{};  ///< Margins run round these axes.
  Index margin = 0;        ///< This and `size` are in latent cells.
  Extent size = latent();

  Extent latent() const {
    return each_axis([this](int axis) { return divide_up(field[axis], stride[axis]); });
  }
  Index count() const;

  /// A tile's latent cells, without and with its margin.
  io::Box own(Index tile) const;
  io::Box seen(Index tile) const;
  /// As large as the largest that is seen.
  io::Box largest() const;
  /// The cells of the field that those stand for. A margin that wraps lies outside it.
  io::Box in_field(const io::Box& latent) const;
  /// Where such cells are stored. The far edge is repeated up to a multiple of the stride, before the field wraps.
  io::detail::CellIndices picks_in_field(const io::Box& latent) const;

  /// Makes the tiles about so many cells of the field: whole latent cells, and no more than it has.
  void resize(const Extent& cells);
  /// Halves the tiles' longest side of those that have at least `shortest` latent cells. False if there is none.
  bool halve(Index shortest);

  /// Periodic, and cut into several tiles. A single one is wrapped by the model itself.
  bool wraps(int axis) const { return periodic[axis] && size[axis] < latent()[axis]; }
};

}  // namespace whorl::nn
