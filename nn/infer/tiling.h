// Cutting a field into tiles.
#pragma once

#include <whorl/io/support/box.h>

namespace whorl::nn {

/// A grid of tiles that cover a field without overlapping. Each starts at a multiple of the stride.
struct Tiling {
  Extent field;
  Extent stride;
  Extent size = latent();  ///< A tile's size, in latent cells.

  /// Returns the field's size in latent cells, each of which covers one stride.
  Extent latent() const {
    return each_axis([this](int axis) { return divide_up(field[axis], stride[axis]); });
  }
  /// These return the number of tiles along each axis, and in all.
  Extent counts() const {
    return each_axis([this](int axis) { return divide_up(latent()[axis], size[axis]); });
  }
  Index count() const { return volume(counts()); }

  /// Returns a tile's latent cells.
  io::Box interior(Index tile) const;
  /// Returns the cells of the field that a box of latent cells covers.
  io::Box in_field(const io::Box& latent) const;
  /// Returns a tile's cells of the field.
  io::Box cells(Index tile) const { return in_field(interior(tile)); }

  /// Sets the tiles' size in cells of the field, rounded up to whole latent cells and limited to the field's size.
  void resize(const Extent& cells);
  /// Halves the tiles' longest side that has at least `shortest` latent cells. Returns false if no side has.
  bool halve(Index shortest);
  /// Shortens the tiles' longest side along `axes` a little, and keeps the tiles nearly equal. Returns false if no such
  /// side has at least `shortest` latent cells.
  bool shrink(const io::AxisSet& axes, const Extent& shortest);
};

/// Returns the cells that two boxes share. A side is 0 or less if they share none.
io::Box intersection(const io::Box& a, const io::Box& b);

}  // namespace whorl::nn
