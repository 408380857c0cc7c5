// Cuts data into the blocks of an archive, and reads them.
#pragma once

#include <whorl/codec/archive/block.h>
#include <whorl/codec/archive/block_grid.h>
#include <whorl/io/select/stored_reader.h>

namespace whorl::codec {

class BlockReader {
 public:
  /// `model` may be null. `tile` is the size of a block's box, which by default suits the data.
  BlockReader(const io::Dataset& data, const nn::TrainedModel* model, const std::optional<Extent>& tile,
              std::span<const double> spreads = {});

  const BlockGrid& grid() const { return grid_; }
  const io::StoredTypes& types() const { return stored_.types(); }

  /// Any thread may call this.
  Block read(Index number) const;

  /// Runs the model's encoder on the block's frames.
  void add_latents(Block& block, Device device) const;

 private:
  const nn::TrainedModel* model_;
  io::StoredReader stored_;
  BlockGrid grid_;
};

}  // namespace whorl::codec
