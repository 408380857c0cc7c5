// Reads any part of an archive into memory, and decodes only the blocks that hold it.
#pragma once

#include <whorl/codec/archive/block.h>
#include <whorl/workflows/archive/archive_models.h>

#include <list>

namespace whorl::workflows {

/// It keeps the latest blocks, since a block holds all channels of several samples. One thread at a time may use it.
class ArchiveReader {
 public:
  /// `run` may be empty, as for `decode`.
  ArchiveReader(const std::string& file, const std::string& run);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  const Archive& archive() const { return archive_; }
  const EncodedFile& file() const { return file_; }
  const std::optional<io::detail::SourceFiles>& sources() const { return sources_; }
  const codec::BlockGrid& grid() const { return grid_; }

  struct Part {
    std::vector<Index> samples;
    std::array<std::vector<Index>, 3> cells;  ///< Along each axis.
    std::vector<Index> channels;
    /// Gives the values in the source's own type, which all these channels must share. Otherwise they are physical
    /// values of `physical_bytes()` each.
    bool as_stored = false;
  };

  int physical_bytes() const { return file_.field_type() == io::FieldType::float32 ? 4 : 8; }

  /// Fills `values`, which has the shape (samples, cells..., channels). The samples and cells must not decrease.
  void read(const Part& part, std::span<std::byte> values);

 private:
  struct Decoded {
    Index number;
    bool as_stored;
    codec::Frames frames;
  };

  std::vector<codec::Frames> decode(std::span<const Index> numbers, bool as_stored) const;
  void copy(const Decoded& block, const Part& part, std::span<std::byte> values) const;

  Archive archive_;
  ModelFinder models_;
  const nn::TrainedModel* model_;
  EncodedFile file_;
  std::optional<io::detail::SourceFiles> sources_;
  codec::BlockGrid grid_;
  std::list<Decoded> recent_;  // the latest first
};

}  // namespace whorl::workflows
